#include "datasets/traits.h"

#include <string>
#include "grapnel/sdk/datasets/stage.hpp"

namespace grapnel::datasets {
namespace {

struct StageFamily {
  std::string_view ops;
  unsigned traits;
};

constexpr StageFamily kStageFamilies[] = {
    {" RangeDataset TensorDataset TensorSliceDataset SparseTensorSliceDataset ListDataset ", 0},
    {" TFRecordDataset TFRecordDatasetV2 TextLineDataset FixedLengthRecordDataset "
     "FixedLengthRecordDatasetV2 CSVDataset CSVDatasetV2 ",
     kFails},
    {" OptionsDataset ModelDataset OptimizeDataset OptimizeDatasetV2 FinalizeDataset "
     "MaxIntraOpParallelismDataset PrivateThreadPoolDataset ",
     kWrapper},
    {" MakeIterator MultiDeviceIteratorInit ReduceDataset DatasetToSingleElement ", kConsumer},
    {" MapDataset RepeatDataset ShuffleDataset ShuffleDatasetV2 ShuffleDatasetV3 "
     "ShuffleAndRepeatDataset ShuffleAndRepeatDatasetV2 ",
     0},
    {" PrefetchDataset ParallelMapDataset ParallelMapDatasetV2 ", kAsynchronous},
    {" CacheDataset CacheDatasetV2 AssertCardinalityDataset ", kFails},
    {" FilterDataset IgnoreErrorsDataset ExperimentalIgnoreErrorsDataset UniqueDataset ", kDrops},
    {" UnbatchDataset FlatMapDataset InterleaveDataset ", kFails | kDrops},
    {" ParallelInterleaveDataset ParallelInterleaveDatasetV2 ParallelInterleaveDatasetV3 "
     "ParallelInterleaveDatasetV4 LegacyParallelInterleaveDatasetV2 ParallelFilterDataset "
     "ParseExampleDataset ParseExampleDatasetV2 ",
     kFails | kDrops | kAsynchronous},
    {" SkipDataset BatchDataset BatchDatasetV2 WindowDataset ", kPositional},
    {" ShardDataset PaddedBatchDataset PaddedBatchDatasetV2 ", kPositional | kFails},
    {" MapAndBatchDataset ParallelBatchDataset ", kPositional | kFails | kAsynchronous},
    {" GroupByWindowDataset ", kPositional | kFails | kDrops},
    {" TakeDataset ", kPositional | kStops},
    {" TakeWhileDataset ScanDataset ", kPositional | kStops | kFails},
    {" ConcatenateDataset ", kJoins},
    {" ZipDataset ", kJoins | kPositional | kStops},
    {" DirectedInterleaveDataset ", kJoins | kPositional | kStops | kFails | kDrops},
};

}  // namespace

bool IsKnownStage(Node node) { return TraitsOf(node) != 0; }

bool IsWrapper(Node node) { return (TraitsOf(node) & kWrapper) != 0; }

unsigned TraitsOf(Node node) {
  if (node.is("Identity")) return node.output().type() == DType::kVariant ? kKnown | kWrapper : 0;
  // Those that give no dataset are stateful.
  if (node.is_opaque() || (node.is_pure() && !node.has(GRAPNEL_TRAIT_DATASET))) return 0;
  const std::string word = std::string(" ").append(node.op()).append(" ");
  for (const StageFamily& family : kStageFamilies) {
    if (family.ops.find(word) != std::string_view::npos) return kKnown | family.traits;
  }
  return 0;
}

}  // namespace grapnel::datasets
