// Parsers of Examples in the function of a map, and when they may take a batch of records.
#ifndef GRAPNEL_PLUGINS_MAP_VECTORIZATION_PARSERS_H_
#define GRAPNEL_PLUGINS_MAP_VECTORIZATION_PARSERS_H_

#include <grapnel/sdk/datasets/functions.hpp>
#include <grapnel/sdk/datasets/survey.hpp>

namespace grapnel::datasets {

// Which stage drops a last batch that is short.
enum class Remainder : uint8_t { kAsBefore, kDropAfterMap };

bool IsParser(Node node);
std::vector<Node> FindParsers(Graph function);

// Each of these three leaves a remark if it says no.
bool HaveFixedFeatures(Node map, List<Node> parsers, Context context);
// Whether each parses one record of the element, and nothing else that it reads is `batched`.
bool TakeOneRecord(Node map, List<Node> parsers, NodeMap<bool>& batched, Elementwise& proof,
                   Context context);
// How a bad record still raises its error in the same place, once `map` follows `batch`.
std::optional<Remainder> KeepErrors(Node map, Node batch, const Survey& survey, Context context);

// The same as `parser`, for a vector of records.
Node AddBatchParser(Graph function, Node parser, const std::vector<Output>& inputs);

// Turns `batch` into a filter that keeps those of `batches` that have its size.
void DropShortBatch(Node batch, Output batches);

}  // namespace grapnel::datasets

#endif  // GRAPNEL_PLUGINS_MAP_VECTORIZATION_PARSERS_H_
