#include "host/formats/foreign_formats.h"

#include <algorithm>

#include "host/formats/extension.h"
#include "host/formats/message.h"
#include "host/formats/sorted_table.h"
#include "host/values/wire.h"

namespace grapnel::host {
namespace {

struct ForeignFormat {
  std::string_view extension;
  std::string_view name;
  // The step from it to a model that grapnel reads, and the step back.
  std::string_view way_in;
  std::string_view way_out;
};

constexpr std::string_view kExportKeras =
    "export a SavedModel from it: keras.models.load_model(FILE).export(FOLDER)";
constexpr std::string_view kWrapInKeras = "keras.layers.TFSMLayer runs a SavedModel in Keras";
constexpr ForeignFormat kKeras = {".keras", "a Keras archive", kExportKeras, kWrapInKeras};
constexpr ForeignFormat kHdf5 = {".h5", "a Keras HDF5 file", kExportKeras, kWrapInKeras};
constexpr ForeignFormat kLite = {
    ".tflite", "a TFLite model",
    "optimize the SavedModel or GraphDef that it was converted from, and convert that again",
    "tf.lite.TFLiteConverter makes one from the result"};
constexpr ForeignFormat kOnnx = {".onnx", "an ONNX model",
                                 "convert it to a SavedModel, as onnx2tf does",
                                 "tf2onnx makes one from the result"};
constexpr ForeignFormat kArchive = {"", "an archive", "unpack it and name the model in it", ""};
constexpr ForeignFormat kCheckpointTable = {
    "", "a checkpoint, which holds no graph",
    "name its .meta file or GraphDef, and give this with --checkpoint", ""};

// An ONNX ModelProto opens with a number, as a SavedModel does, but has its graph in field 7.
bool IsOnnx(std::string_view content) {
  constexpr uint32_t kIrVersion = 1;
  constexpr uint32_t kGraph = 7;
  WireReader in(content);
  return in.Next() && in.IsVarint(kIrVersion) && !FieldOf(content, kGraph).empty();
}

const ForeignFormat* FormatOf(const Path& path, std::string_view content) {
  if (content.starts_with("PK\3\4")) return HasExtension(path, ".zip") ? &kArchive : &kKeras;
  if (content.starts_with("\x1F\x8B")) return &kArchive;
  if (content.starts_with("\x89HDF\r\n")) return &kHdf5;
  if (content.size() > 8 && content.substr(4, 4) == "TFL3") return &kLite;
  if (SortedTable::HasMagic(content)) return &kCheckpointTable;
  return IsOnnx(content) ? &kOnnx : nullptr;
}

}  // namespace

absl::Status CheckNotPointer(const Path& path, std::string_view content) {
  if (!WithoutByteOrderMark(content).starts_with("version https://git-lfs.github.com/spec/"))
    return absl::OkStatus();
  return Error(path.string(),
               ": is a Git LFS pointer, not the file itself; `git lfs pull` fetches that");
}

absl::Status CheckNotForeign(const Path& path, std::string_view content) {
  const ForeignFormat* format = FormatOf(path, content);
  if (format == nullptr) return CheckNotPointer(path, content);
  return Error(path.string(), ": is ", format->name, "; ", format->way_in);
}

std::vector<std::string> ForeignNameWarnings(const Path& out) {
  for (const ForeignFormat* format : {&kKeras, &kHdf5, &kLite, &kOnnx}) {
    if (!HasExtension(out, format->extension) && !(format == &kHdf5 && HasExtension(out, ".hdf5")))
      continue;
    return {Concat(out.string(), ": is not ", format->name,
                   ", whatever its name says: grapnel writes TensorFlow's own formats; ",
                   format->way_out)};
  }
  return {};
}

}  // namespace grapnel::host
