#include <algorithm>

#include "host/formats/copying.h"
#include "host/formats/extension.h"
#include "host/formats/graph_def.h"
#include "host/formats/model_file.h"
#include "host/formats/model_folder.h"
#include "host/formats/replacing.h"
#include "host/formats/side_file_writing.h"
#include "host/formats/streams.h"
#include "host/values/wire.h"
#include "proto/saved_model.pb.h"

namespace grapnel::host {
namespace {

Path FolderOf(const Path& out) {
  if (!IsModelFile(out)) return out;
  return out.has_parent_path() ? out.parent_path() : ".";
}

absl::Status WriteMessage(MessageKind kind, const WireWriter& message, const Path& out,
                          const SideFiles& side_files = {}) {
  if (std::cmp_greater(message.size(), kMaxMessageBytes)) {
    return Error(out.string(), ": the ", KindName(kind), " would take ", message.size(),
                 " bytes, past protobuf's limit of 2 GiB");
  }
  if (!HasExtension(out, ".pbtxt")) return ReplaceWithSideFiles(out, message.Pieces(), side_files);
  ASSIGN_OR_RETURN(const std::string text,
                   At(out.string(), MessageToText(kind, message.Flatten())));
  return ReplaceWithSideFiles(out, {{text}}, side_files);
}

// Another run may have put a new model in the folder, whose variables do not go with this graph.
absl::Status CheckUnchanged(const Source& source) {
  if (source.folder.empty() || IdentityOf(source.path) == source.identity) return absl::OkStatus();
  return Error(source.path.string(), " was replaced during this run, so nothing is written");
}

// A checkpoint to write in the place of the source's own.
struct NewCheckpoint {
  CheckpointFiles* original;
  CheckpointContents contents;
};

// The keys that are still needed of all that `index` holds.
std::set<std::string> KeysNeeded(const Model& model, const CheckpointFiles::Entries& index) {
  // Without the objects and the collections, only the saver reads the checkpoint.
  const auto restored = model.IsDetached(GRAPNEL_PART_OBJECTS | GRAPNEL_PART_COLLECTIONS)
                            ? KeysRestored(model)
                            : std::nullopt;
  std::set<std::string> keys;
  for (const auto& entry : index) {
    if (!restored || restored->contains(entry.first)) keys.insert(entry.first);
  }
  return keys;
}

// A loader fails on a checkpoint that lacks anything which the saver restores.
absl::Status CheckRestorable(const LoadedModel& loaded) {
  const Model& model = *loaded.model;
  if (RestoreOpOf(model) == kNoNode) return absl::OkStatus();
  for (const auto& [key, type] : KeysRestored(model).value_or(std::map<std::string, DType>())) {
    ASSIGN_OR_RETURN(const CheckpointEntry* entry, loaded.checkpoint->Find(key));
    if (entry->type == type) continue;
    return Error(loaded.checkpoint->prefix().string(), ": it holds ", Quoted(key), " as ",
                 DTypeName(entry->type), ", and the model restores it as ", DTypeName(type));
  }
  for (const Restoration& restored : FindRestorations(model)) {
    const Node& variable = (*restored.graph)[restored.variable];
    // To tell its size, the variable's type and shape are held against the checkpoint's.
    if (IsVariable(variable)) RETURN_IF_ERROR(loaded.variables->SizeOf(variable).status());
  }
  return absl::OkStatus();
}

// Nothing if the source's own checkpoint will do. That is not opened if no pass has had a say.
absl::StatusOr<std::optional<NewCheckpoint>> PlanCheckpoint(
    const Source& source, const std::vector<LoadedModel>& models) {
  CheckpointFiles* files = models.front().checkpoint.get();
  if (files == nullptr) return std::nullopt;
  const bool is_foreign =
      source.folder.empty() || files->prefix() != source.folder / "variables/variables";
  bool differs = is_foreign;
  const auto has_say = [](const LoadedModel& loaded) {
    return HasReplacedTensors(*loaded.model) ||
           (loaded.model->IsDetached(GRAPNEL_PART_OBJECTS | GRAPNEL_PART_COLLECTIONS) &&
            RestoreOpOf(*loaded.model) != kNoNode);
  };
  if (!differs && std::ranges::none_of(models, has_say)) return std::nullopt;
  ASSIGN_OR_RETURN(const CheckpointFiles::Entries* index, files->Index());
  NewCheckpoint checkpoint = {files, {}};
  for (const LoadedModel& loaded : models) {
    if (loaded.model->IsDetached(GRAPNEL_PART_SAVER)) continue;
    if (is_foreign) RETURN_IF_ERROR(CheckRestorable(loaded));
    ASSIGN_OR_RETURN(CheckpointContents replaced, ReplacedTensors(*loaded.model, *files));
    differs |= !replaced.empty();
    for (const std::string& key : KeysNeeded(*loaded.model, *index)) {
      const TensorPtr& value = replaced[key];
      const TensorPtr& other = checkpoint.contents.try_emplace(key, value).first->second;
      if (other == value ||
          (other && value && Bundle(other).bytes.view == Bundle(value).bytes.view))
        continue;
      return Error("the MetaGraphs share ", Quoted(key),
                   ", and passes gave it different values; keep one with --tags");
    }
  }
  if (!differs && checkpoint.contents.size() == index->size()) return std::nullopt;
  return checkpoint;
}

absl::Status CheckNothingReplaced(const Model& model, const Path& out) {
  bool has_variables = false;
  for (const Graph* graph : HasReplacedTensors(model) ? model.Graphs() : std::vector<Graph*>()) {
    for (NodeId id = 0; id < graph->capacity(); ++id) has_variables |= IsVariable((*graph)[id]);
  }
  if (!has_variables) return absl::OkStatus();
  return Error(out.string(),
               ": a pass has replaced the value of a variable, and this kind of file "
               "holds none; freeze the model after that pass, or optimize a SavedModel");
}

// `stale` names the entries of the source's folder that no longer match the message.
absl::Status WriteSavedModel(const Source& source, const WireWriter& message,
                             const std::vector<Path>& stale, const Path& out,
                             const SideFiles& side_files = {},
                             const std::optional<NewCheckpoint>& checkpoint = std::nullopt) {
  const Path folder = FolderOf(out);
  const Path name = IsModelFile(out)          ? out.filename()
                    : source.message.was_text ? "saved_model.pbtxt"
                                              : "saved_model.pb";
  return WriteModelFolder(source, stale, folder, [&](const Path& draft) {
    RETURN_IF_ERROR(WriteMessage(MessageKind::kSavedModel, message, draft / name));
    if (checkpoint) {
      const Path own = checkpoint->original->prefix().parent_path();
      RETURN_IF_ERROR(MakeFolderLike(own, draft / "variables"));
      RETURN_IF_ERROR(WriteCheckpoint(*checkpoint->original, checkpoint->contents,
                                      draft / "variables/variables"));
    }
    RETURN_IF_ERROR(AddAssets(side_files, draft));
    return CheckUnchanged(source);
  });
}

absl::Status RefuseListing(const Path& out) {
  if (!HasExtension(out, ".graph")) return absl::OkStatus();
  return UsageError(
      out.string(),
      ": a listing is not complete, so it is never written; `inspect --listing` prints one");
}

}  // namespace

bool AsksForFrozenGraph(const Source& source, const LoadOptions& options, const Path& out) {
  const bool has_variables =
      source.message.kind == MessageKind::kSavedModel || !options.checkpoint.empty();
  return has_variables && !IsModelFile(out) &&
         (HasExtension(out, ".pb") || HasExtension(out, ".pbtxt") || IsSink(out));
}

bool AsksForNewSavedModel(const Source& source, const Path& out) {
  return source.message.kind != MessageKind::kSavedModel && IsModelFile(out);
}

absl::Status CheckDestination(const Source& source, bool frozen, const Path& out) {
  RETURN_IF_ERROR(RefuseListing(out));
  if ((frozen || source.message.kind != MessageKind::kSavedModel) && !IsModelFile(out)) {
    const bool is_folder = !out.has_filename() || (IsFolder(out) && !IsSink(out));
    return is_folder ? Error(out.string(), ": is a folder, and the result is a file")
                     : absl::OkStatus();
  }
  return CheckModelFolder(source, FolderOf(out));
}

bool IsOverfilled(const std::vector<LoadedModel>& models) {
  const auto has_taken = [](const LoadedModel& loaded) {
    return loaded.meta && loaded.variables && loaded.variables->is_read();
  };
  if (std::ranges::none_of(models, has_taken)) return false;
  // For the tags and lengths around the MetaGraphs.
  constexpr int64_t kFraming = 16;
  int64_t size = 0;
  int64_t limit = kMaxMessageBytes;
  for (const LoadedModel& loaded : models) {
    size += static_cast<int64_t>(loaded.meta->Write(*loaded.model).size()) + kFraming;
    limit = std::min(limit, loaded.model->file_limit);
  }
  return size > limit;
}

std::pair<MessageKind, WireWriter> EncodeModels(const Source& source,
                                                const std::vector<LoadedModel>& models,
                                                bool frozen) {
  const LoadedModel& first = models.front();
  if (frozen || !first.meta) return {MessageKind::kGraphDef, WriteGraphDef(*first.model)};
  if (source.message.kind == MessageKind::kMetaGraph)
    return {MessageKind::kMetaGraph, first.meta->Write(*first.model)};
  WireWriter message;
  for (WireReader in(source.message.bytes.view); in.Next();) {
    if (!in.IsBytes(tensorflow::SavedModel::kMetaGraphsFieldNumber)) message.Raw(in.raw());
  }
  for (const LoadedModel& loaded : models)
    message.Message(tensorflow::SavedModel::kMetaGraphsFieldNumber,
                    loaded.meta->Write(*loaded.model));
  return {MessageKind::kSavedModel, std::move(message)};
}

absl::Status SaveModels(const Source& source, const std::vector<LoadedModel>& models, bool frozen,
                        const Path& out) {
  if (frozen) RETURN_IF_ERROR(CheckUnchanged(source));
  ASSIGN_OR_RETURN(const SideFiles side_files, SideFilesOfAll(models));
  const auto [kind, message] = EncodeModels(source, models, frozen);
  if (kind != MessageKind::kSavedModel)
    RETURN_IF_ERROR(CheckNothingReplaced(*models.front().model, out));
  if (kind != MessageKind::kSavedModel) return WriteMessage(kind, message, out, side_files);
  const auto all_without = [&](uint32_t part) {
    return std::ranges::all_of(models,
                               [&](const LoadedModel& m) { return m.model->IsDetached(part); });
  };
  std::vector<Path> stale = {"fingerprint.pb"};
  std::optional<NewCheckpoint> checkpoint;
  if (!all_without(GRAPNEL_PART_SAVER)) {
    ASSIGN_OR_RETURN(checkpoint, PlanCheckpoint(source, models));
  }
  if (checkpoint || all_without(GRAPNEL_PART_SAVER)) stale.emplace_back("variables");
  if (all_without(GRAPNEL_PART_OBJECTS)) stale.emplace_back("keras_metadata.pb");
  if (all_without(GRAPNEL_PART_DEBUG_INFO)) stale.emplace_back("debug");
  return WriteSavedModel(source, message, stale, out, side_files, checkpoint);
}

absl::Status SaveNewSavedModel(const Source& source, const std::vector<LoadedModel>& models,
                               const Path& out) {
  const LoadedModel& loaded = models.front();
  if (!loaded.checkpoint && !ListFolder(FolderOf(out) / "variables").empty()) {
    return Error(FolderOf(out).string(),
                 ": its SavedModel has variables, which would be lost, since ",
                 source.path.string(), " brings none; choose another OUT, or remove that one");
  }
  ASSIGN_OR_RETURN(const SideFiles side_files, SideFilesOfAll(models));
  WireWriter message;
  message.Varint(tensorflow::SavedModel::kSavedModelSchemaVersionFieldNumber, 1);
  message.Message(tensorflow::SavedModel::kMetaGraphsFieldNumber,
                  loaded.meta->Write(*loaded.model));
  std::optional<NewCheckpoint> checkpoint;
  if (!loaded.model->IsDetached(GRAPNEL_PART_SAVER)) {
    ASSIGN_OR_RETURN(checkpoint, PlanCheckpoint(source, models));
  }
  return WriteSavedModel(source, message,
                         {"fingerprint.pb", "variables", "keras_metadata.pb", "debug"}, out,
                         side_files, checkpoint);
}

absl::Status ConvertSource(const Source& source, const OpCatalog& ops, const Path& out) {
  const auto& [kind, bytes, was_text] = source.message;
  RETURN_IF_ERROR(RefuseListing(out));
  const Path folder = FolderOf(out);
  if (AsksForNewSavedModel(source, out) &&
      (Exists(folder / "saved_model.pb") || Exists(folder / "saved_model.pbtxt"))) {
    return Error(out.string(), ": it would break the SavedModel there, since ",
                 source.path.string(), " is none; `grapnel optimize` makes one of it");
  }
  if (kind == MessageKind::kListing) {
    RETURN_IF_ERROR(CheckDestination(source, false, out));
    ASSIGN_OR_RETURN(const std::vector<LoadedModel> models, LoadModels(source, ops, {}));
    return SaveModels(source, models, false, out);
  }
  RETURN_IF_ERROR(At(source.path.string(), CheckMessage(kind, bytes.view)));
  if (FieldOf(bytes.view, tensorflow::GraphDef::kNodeFieldNumber).empty() &&
      FieldOf(bytes.view, tensorflow::MetaGraphDef::kGraphDefFieldNumber).empty()) {
    return Error(source.path.string(), ": the file holds no graph");
  }
  WireWriter message;
  message.Borrow(bytes.view);
  if (kind != MessageKind::kSavedModel || AsksForFrozenGraph(source, {}, out)) {
    return WriteMessage(kind, message, out);
  }
  RETURN_IF_ERROR(CheckDestination(source, false, out));
  const bool same_bytes = !was_text && !source.folder.empty() && !HasExtension(out, ".pbtxt");
  return WriteSavedModel(
      source, message, same_bytes ? std::vector<Path>() : std::vector<Path>{"fingerprint.pb"}, out);
}

}  // namespace grapnel::host
