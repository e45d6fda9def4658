// Archives of arrays. What is read must come back the same from its own encoding.

#include "host/interpreter/npz.h"

#include "host/interpreter/deviation.h"
#include "host/interpreter/samples.h"
#include "tests/fuzz/harness.h"

namespace grapnel::host::fuzz {
namespace {

// A lone array is taken too, since few changes to an archive get past its checksums.
bool RunNpz(std::string_view input) {
  absl::StatusOr<NamedTensors> arrays = DecodeNpz(input);
  if (const absl::StatusOr<TensorPtr> array = DecodeNpy(input); array.ok())
    arrays = NamedTensors{{"x", *array}};
  const absl::StatusOr<std::string> archive = arrays.ok() ? EncodeNpz(*arrays) : arrays.status();
  if (!archive.ok()) return false;
  const NamedTensors again = Must(DecodeNpz(*archive), "an archive that was written is refused");
  const auto is_same = [](const NamedTensor& a, const NamedTensor& b) {
    return Deviation::Between(*a.tensor, *b.tensor).absolute == 0;
  };
  Require(std::ranges::equal(*arrays, again, is_same), "other arrays");
  return true;
}

Seeds NpzSeeds() {
  Seeds seeds;
  Random random(0);
  for (const DType type : {GRAPNEL_DT_FLOAT, GRAPNEL_DT_HALF, GRAPNEL_DT_COMPLEX64,
                           GRAPNEL_DT_INT64, GRAPNEL_DT_BOOL, GRAPNEL_DT_STRING}) {
    for (const Dims& dims : {Dims{}, Dims{0}, Dims{2, 3}}) {
      const TensorPtr array = Sample(type, dims, Spread::kSpecial, 2, random);
      seeds.push_back(Must(EncodeNpy(array), "an array cannot be written"));
      seeds.push_back(Must(EncodeNpz({{"x:0", array}, {"y", array}}), "no archive"));
    }
  }
  return seeds;
}

}  // namespace

const Target kNpz = {"npz", RunNpz, NpzSeeds};

}  // namespace grapnel::host::fuzz
