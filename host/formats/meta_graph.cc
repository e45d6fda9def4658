#include "host/formats/meta_graph.h"

#include <algorithm>

#include "host/formats/graph_def.h"
#include "host/formats/interface.h"
#include "host/formats/message.h"
#include "host/ops/op_def.h"
#include "host/values/suggestions.h"
#include "host/values/wire.h"
#include "proto/saved_model.pb.h"

namespace grapnel::host {
namespace {

using tensorflow::MetaGraphDef;
using tensorflow::TensorInfo;

constexpr uint32_t kGraphDefField = MetaGraphDef::kGraphDefFieldNumber;
constexpr char kInitSignature[] = "__saved_model_init_op";

bool IsInitializerCollection(std::string_view key) {
  return key == "saved_model_main_op" || key == "legacy_init_op" || key == "table_initializer";
}

uint32_t PartOfCollection(std::string_view key) {
  const bool is_assets = key == "saved_model_assets" || key == "asset_filepaths";
  return is_assets || IsInitializerCollection(key) ? 0 : GRAPNEL_PART_COLLECTIONS;
}

template <typename Map>
std::vector<std::string> SortedKeys(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  std::ranges::sort(keys);
  return keys;
}

void AppendNames(const TensorInfo& info, std::vector<std::string>& names) {
  const TensorInfo::CooSparse& sparse = info.coo_sparse();
  for (const std::string& name : {info.name(), sparse.values_tensor_name(),
                                  sparse.indices_tensor_name(), sparse.dense_shape_tensor_name()}) {
    if (!name.empty()) names.push_back(name);
  }
  for (const TensorInfo& part : info.composite_tensor().components()) AppendNames(part, names);
}

std::vector<SignatureTensor> ListTensors(
    const google::protobuf::Map<std::string, TensorInfo>& map) {
  std::vector<SignatureTensor> tensors;
  for (const std::string& key : SortedKeys(map)) {
    const TensorInfo& info = map.at(key);
    tensors.push_back(
        {key, {}, info.dtype(), DecodeShape(info.tensor_shape().SerializeAsString())});
    AppendNames(info, tensors.back().names);
  }
  return tensors;
}

// Collections hold serialized variables, queue runners, control-flow contexts and messages of
// users' own. Without knowing which, this finds every string in one, at any depth.
template <typename Use>
void ForEachString(std::string_view bytes, Use use, int depth = 0) {
  constexpr int kMaxDepth = 100;
  use(bytes);
  for (WireReader in(bytes); depth < kMaxDepth && in.Next();) {
    if (in.type() == WireType::kBytes) ForEachString(in.bytes(), use, depth + 1);
  }
}

void BindCollection(Model& model, const std::string& key,
                    const tensorflow::CollectionDef& collection, bool has_fetches) {
  const uint32_t part = PartOfCollection(key);
  const int32_t entry = IsInitializerCollection(key)        ? GRAPNEL_ENTRY_INITIALIZER
                        : key == "train_op" && !has_fetches ? GRAPNEL_ENTRY_SERVED
                                                            : 0;
  for (const std::string& name : collection.node_list().value()) {
    KeepTensor(model, name, true, part, entry);
  }
  for (const std::string& bytes : collection.bytes_list().value()) {
    ForEachString(bytes, [&](std::string_view name) { KeepTensor(model, name, true, part); });
  }
  // The loader feeds the paths of assets, and nothing says what is done with the others.
  for (const google::protobuf::Any& any : collection.any_list().value()) {
    ForEachString(any.value(), [&](std::string_view name) {
      if (!FeedTensor(model, name, part)) KeepTensor(model, name, true, part);
    });
  }
}

void BindObjects(Model& model, const MetaGraphDef& meta) {
  for (const auto& entry : meta.object_graph_def().concrete_functions()) {
    model.PinFunction(Symbol(entry.first), GRAPNEL_PART_OBJECTS);
  }
  for (const auto& entry : meta.meta_info_def().function_aliases()) {
    model.PinFunction(Symbol(entry.first), GRAPNEL_PART_OBJECTS);
  }
  for (const tensorflow::SavedObject& object : meta.object_graph_def().nodes()) {
    if (object.has_constant())
      KeepTensor(model, object.constant().operation(), true, GRAPNEL_PART_OBJECTS);
    Graph* function = model.FindFunction(Symbol(object.captured_tensor().concrete_function()));
    if (function == nullptr) continue;
    const NodeId id = function->Find(TensorName(object.captured_tensor().name()).node);
    if (id == kNoNode) continue;
    function->Edit(id, [](NodeData& node) {
      node.keep = {UINT32_MAX, true, true, node.keep.control_output};
    });
  }
}

// Without saved objects, tf.saved_model.load takes the init op's signature for one to serve, and
// refuses it if it reads the path of an asset. Every loader also looks in this collection.
void MoveInitOpToCollection(MetaGraphDef& meta) {
  const auto init = meta.signature_def().find(kInitSignature);
  if (init == meta.signature_def().end()) return;
  const auto op = init->second.outputs().find(kInitSignature);
  if (op == init->second.outputs().end()) return;
  tensorflow::CollectionDef collection;
  collection.mutable_node_list()->add_value(std::string(TensorName(op->second.name()).node));
  (*meta.mutable_collection_def())["saved_model_main_op"] = std::move(collection);
  meta.mutable_signature_def()->erase(kInitSignature);
}

}  // namespace

absl::StatusOr<MetaGraph> MetaGraph::Read(std::string_view proto) {
  MetaGraph meta;
  std::string rest;
  WireReader in(proto);
  while (in.Next()) {
    if (in.IsBytes(kGraphDefField)) {
      meta.graph_def_ = in.bytes();
    } else {
      rest += in.raw();
    }
  }
  meta.rest_ = std::make_shared<MetaGraphDef>();
  if (!in.ok() || !meta.rest_->ParseFromString(rest))
    return Error("the MetaGraphDef is cut short or malformed");
  return meta;
}

std::vector<std::string> MetaGraph::tags() const {
  const auto& tags = rest_->meta_info_def().tags();
  return {tags.begin(), tags.end()};
}

std::vector<Signature> MetaGraph::signatures() const {
  std::vector<Signature> signatures;
  for (const std::string& name : SortedKeys(rest_->signature_def())) {
    const tensorflow::SignatureDef& def = rest_->signature_def().at(name);
    if (name == kInitSignature) continue;
    signatures.push_back(
        {name, def.method_name(), ListTensors(def.inputs()), ListTensors(def.outputs())});
  }
  return signatures;
}

absl::Status MetaGraph::KeepSignatures(const std::vector<std::string>& names) {
  std::vector<std::string> known = SortedKeys(rest_->signature_def());
  std::erase(known, kInitSignature);
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) > 0) continue;
    const std::string hint = DidYouMean(name, {known.begin(), known.end()});
    return UsageError("--signature: there is no ", Quoted(name),
                      hint.empty() ? "; `grapnel inspect` lists them" : hint);
  }
  for (const std::string& name : known) {
    if (std::ranges::count(names, name) == 0) rest_->mutable_signature_def()->erase(name);
  }
  return absl::OkStatus();
}

void MetaGraph::AddOps(OpCatalog& ops) const {
  for (const tensorflow::OpDef& def : rest_->meta_info_def().stripped_op_list().op()) {
    if (ops.Find(Symbol(def.name())) != nullptr) continue;
    if (std::optional<OpSignature> signature = DecodeOpDef(def.SerializeAsString()))
      ops.Add(*std::move(signature));
  }
}

void MetaGraph::Bind(Model& model, bool has_fetches) const {
  has_fetches |= !signatures().empty();
  model.is_meta_graph = model.may_be_trained = true;
  // A name that leads nowhere is passed on as it is: TensorFlow minds only when it is used.
  for (const std::string& name : SortedKeys(rest_->signature_def())) {
    const tensorflow::SignatureDef& def = rest_->signature_def().at(name);
    const int32_t entry = name == kInitSignature ? GRAPNEL_ENTRY_INITIALIZER : GRAPNEL_ENTRY_SERVED;
    for (const SignatureTensor& input : ListTensors(def.inputs())) {
      for (const std::string& tensor : input.names) FeedTensor(model, tensor);
    }
    for (const SignatureTensor& output : ListTensors(def.outputs())) {
      for (const std::string& tensor : output.names) KeepTensor(model, tensor, false, 0, entry);
    }
  }
  const tensorflow::SaverDef& saver = rest_->saver_def();
  FeedTensor(model, saver.filename_tensor_name(), GRAPNEL_PART_SAVER);
  KeepTensor(model, saver.save_tensor_name(), false, GRAPNEL_PART_SAVER);
  KeepTensor(model, saver.restore_op_name(), false, GRAPNEL_PART_SAVER, GRAPNEL_ENTRY_RESTORE);
  for (const tensorflow::AssetFileDef& asset : rest_->asset_file_def())
    FeedTensor(model, asset.tensor_info().name());
  for (const std::string& key : SortedKeys(rest_->collection_def())) {
    BindCollection(model, key, rest_->collection_def().at(key), has_fetches);
  }
  BindObjects(model, *rest_);
}

WireWriter MetaGraph::Write(const Model& model) const {
  MetaGraphDef rest = *rest_;
  if (model.IsDetached(GRAPNEL_PART_OBJECTS)) {
    rest.clear_object_graph_def();
    rest.mutable_meta_info_def()->clear_function_aliases();
    MoveInitOpToCollection(rest);
  }
  if (model.IsDetached(GRAPNEL_PART_SAVER)) rest.clear_saver_def();
  for (const std::string& key : SortedKeys(rest.collection_def())) {
    const uint32_t part = PartOfCollection(key);
    if (part != 0 && model.IsDetached(part)) rest.mutable_collection_def()->erase(key);
  }
  WireWriter out;
  out.Raw(SerializeDeterministically(rest));
  out.Message(kGraphDefField, WriteGraphDef(model));
  return out;
}

}  // namespace grapnel::host
