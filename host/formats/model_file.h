// A model on disk, of any kind: opening it, and writing it back.
#ifndef GRAPNEL_HOST_FORMATS_MODEL_FILE_H_
#define GRAPNEL_HOST_FORMATS_MODEL_FILE_H_

#include <set>

#include "host/formats/checkpoint.h"
#include "host/formats/interface.h"
#include "host/formats/message.h"
#include "host/formats/meta_graph.h"
#include "host/formats/saved_variables.h"

namespace grapnel::host {

// The message of a model, and where it came from.
struct Source {
  // A file, a pipe or "-", a SavedModel's folder, or a folder of numbered versions of one.
  static absl::StatusOr<Source> Open(const Path& path);

  Path path;
  // Of a SavedModel, else empty.
  Path folder;
  Message message;
  // Of the file, when it was opened.
  uint64_t identity = 0;
  // Whether a copy takes in all that links out of the folder lead to.
  bool follows_links = false;
  // What it takes in anyway. Worked out when first needed, which reads the whole checkpoint.
  mutable std::optional<std::set<Path>> proven_parts;
};

struct LoadOptions {
  Interface interface;
  // Which MetaGraph of a SavedModel to keep, and which of its signatures. Empty for all.
  std::vector<std::string> tags;
  std::vector<std::string> signatures;
  // A checkpoint, as FindCheckpoint takes it, in place of a SavedModel's own.
  std::string checkpoint;
  // Keep one MetaGraph and one way of running it, the usual one unless the above say which.
  bool one_signature = false;
  // For the source, where a copy of it is written.
  bool follows_links = false;
};

// One graph of a file. A SavedModel has one for each set of tags.
struct LoadedModel {
  std::unique_ptr<Model> model;
  std::optional<MetaGraph> meta;
  std::shared_ptr<CheckpointFiles> checkpoint;
  // Nothing said what to fetch, so every node that nothing reads is kept.
  bool keeps_unread = false;
  // It was loaded for one run, and has saved objects but no signature: that run would be the
  // saver's.
  bool only_saves = false;
  // What the user said, with tensor names for the keys of signatures.
  Interface interface;
  std::shared_ptr<SavedVariables> variables;
  std::vector<std::string> warnings;
  // Those whose keys the user may say, as the file has them.
  std::vector<Signature> keyed_signatures;
};

// Errors name the file.
absl::StatusOr<std::vector<LoadedModel>> LoadModels(const Source& source, const OpCatalog& ops,
                                                    const LoadOptions& options);

// Whether `out` asks for a frozen GraphDef in place of a file of the source's own kind.
bool AsksForFrozenGraph(const Source& source, const LoadOptions& options, const Path& out);
// Whether `out` asks for a SavedModel, and the source is a GraphDef or a MetaGraph.
bool AsksForNewSavedModel(const Source& source, const Path& out);
// Fails early if `out` is a place that the source must not be written to.
absl::Status CheckDestination(const Source& source, bool frozen, const Path& out);

// One for each link out of the source's folder that the SavedModel written to `out` holds too.
std::vector<std::string> LinkWarnings(const Source& source, const Path& out);

// The message that SaveModels writes. It borrows from the arguments.
std::pair<MessageKind, WireWriter> EncodeModels(const Source& source,
                                                const std::vector<LoadedModel>& models,
                                                bool frozen);

// Whether passes have taken in values of variables, and a SavedModel has grown past its limit.
bool IsOverfilled(const std::vector<LoadedModel>& models);

// To a place that has passed CheckDestination.
// As text if `out` ends in .pbtxt. Whatever fails, `out` is as it was.
absl::Status SaveModels(const Source& source, const std::vector<LoadedModel>& models, bool frozen,
                        const Path& out);
// The same where AsksForNewSavedModel, for the one model that has been through MakeServable.
absl::Status SaveNewSavedModel(const Source& source, const std::vector<LoadedModel>& models,
                               const Path& out);
// Writes the source's message, unchanged, in the encoding that `out` asks for.
absl::Status ConvertSource(const Source& source, const OpCatalog& ops, const Path& out);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_MODEL_FILE_H_
