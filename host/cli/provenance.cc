#include "host/cli/provenance.h"

#include <nlohmann/json.hpp>

#include "host/formats/model_parts.h"
#include "host/formats/sha256.h"
#include "host/formats/side_file_writing.h"

namespace grapnel::host {
namespace {

void AddHash(const std::string& side, const ModelHash& hash, Json& report) {
  report[side + "_sha256"] = hash.sha256.empty() ? Json() : Json(hash.sha256);
  if (!hash.files.empty()) report[side + "_files"] = hash.files;
}

}  // namespace

absl::Status AddInputHashes(const Arguments& arguments, const OpenModel& open, Json& report) {
  const Source& source = open.source;
  ASSIGN_OR_RETURN(ModelHash hash, HashModel(source.folder.empty() ? source.path : source.folder));
  if (hash.sha256.empty() && !source.message.was_text)
    hash.sha256 = Sha256(source.message.bytes.view);
  AddHash("input", hash, report);
  if (arguments.load.checkpoint.empty() || !open.graphs.front().checkpoint) return absl::OkStatus();
  for (const Path& file : open.graphs.front().checkpoint->SoundFiles()) {
    ASSIGN_OR_RETURN(report["checkpoint_files"][file.filename().string()], Sha256OfFile(file));
  }
  return absl::OkStatus();
}

absl::Status AddOutputHashes(const Arguments& arguments, const OpenModel& open, Json& report) {
  ASSIGN_OR_RETURN(const ModelHash hash, HashModel(arguments.output));
  AddHash("output", hash, report);
  ASSIGN_OR_RETURN(const SideFiles files, SideFilesOfAll(open.graphs));
  for (const auto& [name, content] : files)
    report["side_files"][std::string(name)] = Sha256(content);
  return absl::OkStatus();
}

}  // namespace grapnel::host
