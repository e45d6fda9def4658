#include <sys/mman.h>

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "host/formats/asset_paths.h"
#include "host/formats/extension.h"
#include "host/formats/foreign_formats.h"
#include "host/formats/graph_def.h"
#include "host/formats/inner_tensors.h"
#include "host/formats/listing.h"
#include "host/formats/mending.h"
#include "host/formats/model_file.h"
#include "host/formats/model_folder.h"
#include "host/formats/renaming.h"
#include "host/formats/signature_keys.h"
#include "host/formats/streams.h"
#include "host/graph/verifier.h"
#include "host/values/wire.h"
#include "proto/saved_model.pb.h"

namespace grapnel::host {
namespace {

absl::StatusOr<std::vector<MetaGraph>> ReadMetaGraphs(const Message& message) {
  std::vector<std::string_view> protos;
  if (message.kind == MessageKind::kMetaGraph) {
    protos.push_back(message.bytes.view);
  } else {
    WireReader in(message.bytes.view);
    while (in.Next()) {
      if (in.IsBytes(tensorflow::SavedModel::kMetaGraphsFieldNumber)) protos.push_back(in.bytes());
    }
    if (!in.ok()) return Error("the SavedModel is cut short or malformed, or the file is no model");
    if (protos.empty()) return Error("the SavedModel holds no MetaGraph, or the file is no model");
  }
  std::vector<MetaGraph> metas;
  for (const std::string_view proto : protos) {
    ASSIGN_OR_RETURN(MetaGraph meta, MetaGraph::Read(proto));
    metas.push_back(std::move(meta));
  }
  return metas;
}

absl::Status SelectByTags(std::vector<MetaGraph>& metas, const LoadOptions& options) {
  std::vector<std::string> wanted = options.tags;
  if (wanted.empty() && options.one_signature && metas.size() > 1) wanted = {"serve"};
  if (wanted.empty()) return absl::OkStatus();
  std::vector<std::string> known;
  known.reserve(metas.size());
  for (const MetaGraph& meta : metas) known.push_back(Quoted(absl::StrJoin(meta.tags(), ",")));
  std::erase_if(metas, [&](const MetaGraph& meta) {
    const std::vector<std::string> tags = meta.tags();
    return std::set(tags.begin(), tags.end()) != std::set(wanted.begin(), wanted.end());
  });
  if (!metas.empty()) return absl::OkStatus();
  return UsageError("no MetaGraph has the tags ", Quoted(absl::StrJoin(wanted, ",")),
                    "; --tags may be ", absl::StrJoin(known, " or "));
}

absl::Status SelectSignatures(MetaGraph& meta, const LoadOptions& options) {
  std::vector<std::string> wanted = options.signatures;
  if (options.one_signature && wanted.size() > 1)
    return UsageError("--signature: this takes just one");
  if (options.one_signature && wanted.empty() && options.interface.fetches.empty()) {
    for (const Signature& signature : meta.signatures()) wanted.push_back(signature.name);
    if (std::ranges::count(wanted, "serving_default") > 0) wanted = {"serving_default"};
    if (wanted.size() > 1)
      return UsageError("say which --signature: ", absl::StrJoin(wanted, ", "));
  }
  return wanted.empty() && !options.one_signature ? absl::OkStatus() : meta.KeepSignatures(wanted);
}

// Those whose keys the flags may use. --fetch leaves a frozen graph none to keep.
std::vector<Signature> SignaturesMeant(const MetaGraph& meta, const LoadOptions& options) {
  std::vector<Signature> signatures = meta.signatures();
  std::vector<std::string> wanted = options.signatures;
  if (wanted.empty() && options.one_signature &&
      std::ranges::count(signatures, "serving_default", &Signature::name) > 0)
    wanted = {"serving_default"};
  std::erase_if(signatures, [&](const Signature& signature) {
    return !wanted.empty() && std::ranges::count(wanted, signature.name) == 0;
  });
  return signatures;
}

absl::Status VerifyOrMend(LoadedModel& loaded) {
  const auto verify = [&] {
    Structure structure(*loaded.model);
    return VerifyModel(structure);
  };
  absl::Status status = verify();
  std::optional<std::string> warning =
      status.ok() ? std::nullopt : MendFrozenVariables(*loaded.model);
  if (!warning) return status;
  loaded.warnings.push_back(*std::move(warning));
  return verify();
}

absl::Status BindAll(LoadedModel& loaded, const LoadOptions& options) {
  Model& model = *loaded.model;
  MetaGraph* meta = loaded.meta ? &*loaded.meta : nullptr;
  loaded.interface = options.interface;
  if (meta != nullptr) {
    loaded.keyed_signatures = SignaturesMeant(*meta, options);
    loaded.interface = WithTensorNames(model.main(), loaded.keyed_signatures, options.interface);
  }
  loaded.interface.is_only_way_in = options.one_signature;
  RETURN_IF_ERROR(ExposeInnerTensors(loaded));
  RETURN_IF_ERROR(FixInputs(model, meta, loaded.interface));
  if (meta != nullptr) {
    RETURN_IF_ERROR(SelectSignatures(*meta, options));
    meta->Bind(model, !options.interface.fetches.empty());
    loaded.only_saves = options.one_signature && options.interface.fetches.empty() &&
                        meta->signatures().empty() && meta->objects().nodes_size() > 0;
    if (loaded.only_saves) {
      loaded.warnings.emplace_back(
          "the SavedModel has no signature, so its graph only saves and restores variables; "
          "save it with `signatures=`, or give its tf.function an input_signature");
    }
  }
  ASSIGN_OR_RETURN(loaded.keeps_unread, BindInterface(model, loaded.interface));
  return KeepRenamedTensors(loaded);
}

absl::StatusOr<LoadedModel> LoadOne(const Source& source, OpCatalog ops,
                                    std::optional<MetaGraph> meta, const LoadOptions& options) {
  if (meta) meta->AddOps(ops);
  LoadedModel loaded = {std::make_unique<Model>(std::move(ops)), std::move(meta)};
  Model& model = *loaded.model;
  const Bytes& bytes = source.message.bytes;
  model.Hold(bytes.owner);
  if (source.message.kind == MessageKind::kListing) {
    RETURN_IF_ERROR(ReadListing(bytes.view, model));
  } else {
    RETURN_IF_ERROR(ReadGraphDef(loaded.meta ? loaded.meta->graph_def() : bytes.view, model));
  }
  if (model.NodeCount() == 0 && model.capacity() == 1) return Error("the file holds no graph");
  RETURN_IF_ERROR(VerifyOrMend(loaded));
  if (options.one_signature) PointAtOwnAssets(source, loaded);
  const std::vector<Capture> captures =
      loaded.meta ? FindCaptures(model, loaded.meta->objects()) : std::vector<Capture>();
  RETURN_IF_ERROR(BindAll(loaded, options));
  if (!options.checkpoint.empty() || !source.folder.empty()) {
    ASSIGN_OR_RETURN(const Path prefix, options.checkpoint.empty()
                                            ? source.folder / "variables" / "variables"
                                            : FindCheckpoint(options.checkpoint));
    loaded.checkpoint = std::make_shared<CheckpointFiles>(prefix);
    model.checkpoint = loaded.variables = std::make_shared<SavedVariables>(
        model, loaded.meta ? &*loaded.meta : nullptr, captures, loaded.checkpoint);
    if (!loaded.variables->doubt().empty()) loaded.warnings.push_back(loaded.variables->doubt());
  }
  return loaded;
}

absl::StatusOr<std::vector<LoadedModel>> LoadAll(const Source& source, const OpCatalog& ops,
                                                 const LoadOptions& options) {
  std::vector<std::optional<MetaGraph>> parts;
  if (source.message.kind == MessageKind::kMetaGraph ||
      source.message.kind == MessageKind::kSavedModel) {
    ASSIGN_OR_RETURN(std::vector<MetaGraph> metas, ReadMetaGraphs(source.message));
    RETURN_IF_ERROR(SelectByTags(metas, options));
    parts.assign(metas.begin(), metas.end());
  } else if (!options.tags.empty() || !options.signatures.empty()) {
    return UsageError("a GraphDef has no tags or signatures");
  } else {
    parts.emplace_back();
  }
  std::vector<LoadedModel> models;
  for (std::optional<MetaGraph>& part : parts) {
    ASSIGN_OR_RETURN(LoadedModel model, LoadOne(source, ops, std::move(part), options));
    models.push_back(std::move(model));
  }
  return models;
}

}  // namespace

absl::StatusOr<Source> Source::Open(const Path& path) {
  Source source = {path};
  const bool is_stream = IsStream(path);
  if (!is_stream && IsFolder(path)) {
    ASSIGN_OR_RETURN(source.path, FindModelFile(path));
  }
  source.identity = IdentityOf(source.path);
  ASSIGN_OR_RETURN(Bytes content,
                   (is_stream ? ReadStream : MapFile)(source.path, kMaxMessageBytes));
  // Weights are written from the mapping, which is three times as slow if that has to fault.
  madvise(const_cast<char*>(content.view.data()), content.view.size(), MADV_POPULATE_READ);
  RETURN_IF_ERROR(CheckNotForeign(source.path, content.view));
  if (HasExtension(path, ".graph") && source.path == path) {
    content.view = WithoutByteOrderMark(content.view);
    source.message = {MessageKind::kListing, std::move(content)};
    return source;
  }
  // A stray control character must not make text pass for a damaged binary file.
  const bool is_text = HasExtension(source.path, ".pbtxt") && !HasWholeFields(content.view);
  ASSIGN_OR_RETURN(source.message,
                   At(source.path.string(),
                      is_text ? DecodeText(content.view) : DecodeMessage(std::move(content))));
  if (source.message.kind == MessageKind::kSavedModel && source.path.stem() == "saved_model") {
    source.folder = source.path.has_parent_path() ? source.path.parent_path() : ".";
  }
  return source;
}

absl::StatusOr<std::vector<LoadedModel>> LoadModels(const Source& source, const OpCatalog& ops,
                                                    const LoadOptions& options) {
  return At(source.path.string(), LoadAll(source, ops, options));
}

}  // namespace grapnel::host
