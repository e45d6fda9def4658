// The ops of feature columns: tables, strings and sparse tensors. They go entry by entry, and a
// string counts as one of ordinary length.
#include <algorithm>

#include "sizes.h"

namespace grapnel::costs {
namespace {

constexpr std::string_view kFeatures = "scalar_code/features";

/// `kOperations` for each element of the largest tensor that it reads or gives.
template <int kOperations>
std::optional<Work> EachEntry(CostCall call) {
  double entries = 0;
  for (size_t slot = 0; slot < call.input_count(); ++slot)
    entries = std::max(entries, InputElements(call, slot));
  for (size_t port = 0; port < call.output_count(); ++port)
    entries = std::max(entries, OutputElements(call, port));
  return Streaming(call, kFeatures, kOperations * entries);
}

/// Each record is searched for each feature.
std::optional<Work> Parse(CostCall call) {
  const auto features = static_cast<double>(call.output_count());
  return Streaming(call, kFeatures, 64 * InputElements(call, 0) * features);
}

constexpr CostRule kFeatureRules[] = {
    {"AnonymousHashTable AnonymousMutableDenseHashTable AnonymousMutableHashTable "
     "AnonymousMutableHashTableOfTensors HashTable HashTableV2 MutableDenseHashTable "
     "MutableDenseHashTableV2 MutableHashTable MutableHashTableOfTensors "
     "MutableHashTableOfTensorsV2 MutableHashTableV2",
     Free<GRAPNEL_COST_PERSISTENT>},
    {"LookupTableSize LookupTableSizeV2", Free<0>},
    {"DecodePaddedRaw DecodeRaw SparseAdd SparseConcat SparseDenseCwiseAdd SparseDenseCwiseDiv "
     "SparseDenseCwiseMul SparseFillEmptyRows SparseFillEmptyRowsGrad SparseReduceMax "
     "SparseReduceMaxSparse SparseReduceSum SparseReduceSumSparse SparseReorder SparseReshape "
     "SparseSlice SparseSplit SparseTensorDenseAdd StringLength",
     EachEntry<4>},
    // A hash and a probe.
    {"InitializeTable InitializeTableV2 LookupTableExport LookupTableExportV2 LookupTableFind "
     "LookupTableFindV2 LookupTableImport LookupTableImportV2 LookupTableInsert "
     "LookupTableInsertV2 LookupTableRemoveV2 SparseSoftmax StringToHashBucket "
     "StringToHashBucketFast StringToHashBucketStrong",
     EachEntry<32>},
    // A new string, or a walk through an old one.
    {"AsString DecodeBase64 EncodeBase64 ReduceJoin SparseCross SparseCrossHashed SparseCrossV2 "
     "StringJoin StringLower StringNGrams StringSplit StringSplitV2 StringStrip StringToNumber "
     "StringUpper Substr",
     EachEntry<64>},
    {"RegexFullMatch RegexReplace StaticRegexFullMatch StaticRegexReplace", EachEntry<512>},
    {"DecodeCSV ParseExample ParseExampleV2 ParseSequenceExample ParseSequenceExampleV2 "
     "ParseSingleExample ParseSingleSequenceExample",
     Parse},
};

}  // namespace

constinit const CostHandler kFeatureCosts = {
    "feature_costs", "Tables, strings, sparse tensors and parsing.", kFeatureRules};

}  // namespace grapnel::costs
