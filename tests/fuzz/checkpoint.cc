// Checkpoints of both versions. No mutation would get past the checksums of a table, so an input is
// a message that holds the entries to build one from. It may also give bytes to put over the end of
// that table, and a slice to ask for.

#include <google/protobuf/text_format.h>

#include "host/values/wire.h"
#include "proto/checkpoint.pb.h"
#include "tests/fuzz/harness.h"

namespace grapnel::host::fuzz {
namespace {

enum Field : uint32_t { kEntry = 1, kShard = 2, kTail = 3, kSlice = 4 };

std::string BuildTable(std::string_view input) {
  std::map<std::string, std::string> entries;
  for (WireReader in(input); in.Next();) {
    if (in.IsBytes(kEntry)) entries.emplace(FieldOf(in.bytes(), 1), FieldOf(in.bytes(), 2));
  }
  std::string table = SortedTable::Build(entries);
  const std::string_view tail = FieldOf(input, kTail);
  table.resize(table.size() - std::min(table.size(), tail.size()));
  return table.append(tail);
}

bool AreEqual(const Tensor& a, const Tensor& b) {
  bool equal = a.dtype == b.dtype && std::ranges::equal(a.shape(), b.shape());
  for (int64_t i = 0; equal && i < a.elements; ++i) equal = a.element(i) == b.element(i);
  return equal;
}

// What can be read has the shape that was asked for, and is read alike from a written copy.
bool ReadAndWrite(CheckpointFiles checkpoint, std::string_view slice_text) {
  const absl::StatusOr<const CheckpointFiles::Entries*> entries = checkpoint.Index();
  if (!entries.ok()) return false;
  CheckpointContents read;
  CheckpointContents originals;
  for (const auto& [key, entry] : **entries) {
    const std::optional<TensorSlice> slice = TensorSlice::Parse(slice_text, entry.shape);
    if (const auto part = slice ? checkpoint.Read(key, *slice) : Error(""); part.ok())
      Require(std::ranges::equal((*part)->shape(), slice->sizes), "a slice has another shape");
    const absl::StatusOr<TensorPtr> tensor = checkpoint.Read(key);
    if (!tensor.ok() || key.empty() || key[0] == '\0') continue;
    Require(std::ranges::equal((*tensor)->shape(), entry.shape), "a tensor has another shape");
    read[key] = *tensor;
    originals[key] = nullptr;
  }
  checkpoint.SoundFiles();
  const Path copy = checkpoint.prefix().parent_path() / "copy";
  for (const CheckpointContents& contents : {read, originals}) {
    // An empty slice is never read, so it may be damaged unseen.
    if (!WriteCheckpoint(checkpoint, contents, copy).ok()) return false;
    CheckpointFiles written(copy);
    for (const auto& [key, tensor] : read)
      Require(AreEqual(*Must(written.Read(key), "a copy is not read"), *tensor), "a copy differs");
  }
  return !read.empty();
}

bool RunCheckpoint(std::string_view input) {
  WriteScratch("variables.data-00000-of-00001", FieldOf(input, kShard));
  const Path index = WriteScratch("variables.index", BuildTable(input));
  return ReadAndWrite(CheckpointFiles(Path(index).replace_extension()), FieldOf(input, kSlice));
}

bool RunOldCheckpoint(std::string_view input) {
  const Path file = WriteScratch("old.ckpt", BuildTable(input));
  return ReadAndWrite(CheckpointFiles(file), FieldOf(input, kSlice));
}

template <typename Proto>
Proto FromText(const std::string& text) {
  Proto proto;
  Require(google::protobuf::TextFormat::ParseFromString(text, &proto), text);
  return proto;
}

void AddEntry(std::string_view key, const google::protobuf::Message& value, WireWriter& out) {
  WireWriter entry;
  entry.Bytes(1, key);
  entry.Bytes(2, value.SerializeAsString());
  out.Message(kEntry, entry);
}

// Of a tensor of two rows, in which each is a slice.
std::string RowText(int row) { return Concat("extent { start: ", row, " length: 1 } extent {}"); }
std::string RowKey(std::string_view name, int row) {
  return SliceKey(name, FromText<tensorflow::TensorSliceProto>(RowText(row)).SerializeAsString());
}
constexpr std::string_view kTwoRows = "shape { dim { size: 2 } dim { size: 2 } } ";

Seeds WithAndWithoutTail(WireWriter out) {
  out.Bytes(kSlice, "2 2 -:1,1");
  const std::string entries = out.Flatten();
  const std::string table = BuildTable(entries);
  out.Bytes(kTail, table.substr(table.size() - 64));
  return {entries, out.Flatten()};
}

Seeds CheckpointSeeds() {
  WireWriter out;
  std::string shard;
  const auto add = [&](std::string_view key, const TensorPtr& tensor) {
    const BundledTensor bundled = Bundle(tensor);
    std::string text = Concat("dtype: ", tensor->dtype, " offset: ", shard.size(),
                              " size: ", bundled.bytes.view.size(), " crc32c: ", bundled.checksum);
    text += " shape {";
    for (const int64_t size : tensor->shape()) text += Concat(" dim { size: ", size, " }");
    AddEntry(key, FromText<tensorflow::BundleEntryProto>(text + " }"), out);
    shard += bundled.bytes.view;
  };
  AddEntry("", FromText<tensorflow::BundleHeaderProto>("num_shards: 1"), out);
  add("empty", Tensor::FromBytes(GRAPNEL_DT_FLOAT, Dims{0}, ""));
  add("scalar", Tensor::FromBytes(GRAPNEL_DT_INT64, {}, "8 bytes."));
  add("words", Tensor::FromStrings(Dims{2, 2}, {"a", "", "bc", "d"}));
  for (const int row : {0, 1})
    add(RowKey("rows", row), Tensor::FromBytes(GRAPNEL_DT_FLOAT, Dims{1, 2}, "one row."));
  AddEntry(
      "rows",
      FromText<tensorflow::BundleEntryProto>(Concat("dtype: DT_FLOAT ", kTwoRows, "slices {",
                                                    RowText(0), "} slices {", RowText(1), "}")),
      out);
  out.Bytes(kShard, shard);
  return WithAndWithoutTail(out);
}

Seeds OldCheckpointSeeds() {
  WireWriter out;
  std::string contents;
  for (const auto& [type, values] :
       {std::pair("DT_FLOAT", "float_val: [1, 2]"), std::pair("DT_INT8", "int_val: [-1, 2]"),
        std::pair("DT_STRING", "string_val: ['a', '']")}) {
    contents += Concat("tensor { name: '", type, "' type: ", type, " ", kTwoRows, "slice {",
                       RowText(0), "} slice {", RowText(1), "} }");
    for (const int row : {0, 1}) {
      AddEntry(RowKey(type, row),
               FromText<tensorflow::SavedTensorSlices>(Concat("data { data {", values, "} }")),
               out);
    }
  }
  AddEntry("", FromText<tensorflow::SavedTensorSlices>("meta {" + contents + "}"), out);
  return WithAndWithoutTail(out);
}

}  // namespace

const Target kCheckpoint = {"checkpoint", RunCheckpoint, CheckpointSeeds};
const Target kOldCheckpoint = {"old_checkpoint", RunOldCheckpoint, OldCheckpointSeeds};

}  // namespace grapnel::host::fuzz
