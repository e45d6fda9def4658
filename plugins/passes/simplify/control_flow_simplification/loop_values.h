// What can be told of the values in a loop, whichever form it has.
#ifndef GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_LOOP_VALUES_H_
#define GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_LOOP_VALUES_H_

#include <functional>
#include <grapnel/graph.hpp>
#include <optional>
#include <tuple>

namespace grapnel::flow {

/// The value of an integer or bool scalar. Takes none too.
std::optional<int64_t> ScalarOf(Tensor value);

/// For a node that brings a value into a loop, the tensor outside that it starts with. Else none.
using EntryValue = std::function<Output(Node)>;

/// The loop's `predicate` before the first trip, if constants decide it.
std::optional<bool> FirstPredicate(Output predicate, const EntryValue& entry_value);

/// For a node that brings a value in, that value or none if it is not known. Else nothing.
using GivenValue = std::function<std::optional<Tensor>(Node)>;

/// The small value of `tensor`, if a few ops make it from constants and given values; else none.
Tensor ValueFrom(Output tensor, const GivenValue& given);

/// A variable that starts at a constant and adds a constant: its type, start and step.
using Counter = std::tuple<DType, int64_t, int64_t>;

/// The counter, if the variable that starts as `initial` and goes from `current` to `next` is one.
std::optional<Counter> CounterOf(Output initial, Output current, Output next);

/// Whether both are constants, small and the same to the bit.
bool AreEqualConstants(Output a, Output b);

/// Whether `tensor` is a constant that `reader` can take along without duplicating weights.
bool IsPortableConstant(Output tensor, Node reader);

/// Whether `node` may run once before its loop, given that its inputs never change. Unless the loop
/// is sure to run it, that takes an op that cannot fail.
bool IsHoistable(Node node, bool is_sure_to_run);

/// Removes `node` if it is pure and nothing needs it.
void RemoveIfUnread(Node node);

}  // namespace grapnel::flow

#endif  // GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_LOOP_VALUES_H_
