#include "tests/fuzz/harness.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>
#include <set>

#include "host/formats/graph_def.h"
#include "host/formats/protobuf_log.h"
#include "host/graph/verifier.h"

namespace grapnel::host::fuzz {

namespace fs = std::filesystem;

void Require(bool holds, std::string_view what) {
  if (holds) return;
  std::cerr << "finding: " << what << '\n';
  std::abort();
}

void Require(const absl::Status& status, std::string_view what) {
  if (!status.ok()) Require(false, Concat(what, ": ", status.message()));
}

LoadedPlugins& Plugins() {
  static LoadedPlugins& plugins = *[] {
    SearchPath path({});
    path.from_environment.clear();
    SilenceProtobuf();
    auto* loaded = new LoadedPlugins;
    Require(loaded->Find(path, {}), "the plugins do not load");
    for (const std::string& failure : loaded->failures) Require(false, failure);
    return loaded;
  }();
  return plugins;
}

std::vector<Path> ConfigFolders(std::string_view kind) {
  return {Path(SOURCE_DIR) / "configs" / kind};
}

std::unique_ptr<Analysis> Analyse(Model& model) {
  static const Machine kMachine = Must(Machine::Read("", ConfigFolders("devices")), "no devices");
  return std::make_unique<Analysis>(model, Plugins().registry, CallHandler,
                                    std::vector<const Handler*>(), kMachine);
}

Seeds ReadAll(std::string_view folder, std::string_view extension) {
  const std::set<Path> paths(fs::recursive_directory_iterator(Path(SOURCE_DIR) / folder), {});
  Seeds contents;
  for (const Path& path : paths) {
    if (path.extension() != extension) continue;
    contents.emplace_back(Must(MapFile(path, kMaxMessageBytes), "a seed is missing").view);
  }
  return contents;
}

Seeds CaseListings() {
  Seeds listings = ReadAll("tests/passes", ".graph");
  std::ranges::move(ReadAll("tests/handlers", ".graph"), std::back_inserter(listings));
  return listings;
}

absl::StatusOr<std::vector<LoadedModel>> Load(Message message, const LoadOptions& options) {
  // A catalog parses a signature when it is first asked for it, which need not be in every run.
  static OpCatalog& ops = *new OpCatalog(Plugins().registry.ops());
  auto models = LoadModels({.path = "input", .message = std::move(message)}, ops, options);
  const Graph* main = models.ok() ? &models->front().model->main() : nullptr;
  for (NodeId id = 0; main != nullptr && id < main->capacity(); ++id) {
    if (!(*main)[id].is_opaque()) ops.Find((*main)[id].op);
  }
  return models;
}

absl::StatusOr<std::vector<LoadedModel>> LoadListing(std::string_view text,
                                                     const LoadOptions& options) {
  return Load({MessageKind::kListing, Bytes::Of(std::string(text))}, options);
}

void CheckRoundTrip(Model& model) {
  const std::string written = WriteGraphDef(model).Flatten();
  Model again(model.ops());
  Require(ReadGraphDef(written, again), "what was written cannot be read");
  Structure structure(again);
  Require(VerifyModel(structure), "what was written is no valid graph");
  Require(again.NodeCount() == model.NodeCount(), "nodes were lost or gained in writing");
}

Path WriteScratch(std::string_view name, std::string_view content) {
  static const struct Folder {
    Folder() { Require(mkdtemp(path.data()) != nullptr, "no temporary folder"); }
    ~Folder() { fs::remove_all(path, ignored); }

    std::string path = fs::temp_directory_path() / "grapnel-fuzz-XXXXXX";
    std::error_code ignored;
  } kFolder;
  Path file = Path(kFolder.path) / name;
  fs::remove(file);
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

}  // namespace grapnel::host::fuzz
