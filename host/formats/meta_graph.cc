#include "host/formats/meta_graph.h"

#include <algorithm>

#include "host/formats/graph_def.h"
#include "host/formats/interface.h"
#include "host/formats/message.h"
#include "host/formats/variable_collection.h"
#include "host/ops/op_def.h"
#include "host/values/suggestions.h"
#include "host/values/wire.h"
#include "proto/checkpoint.pb.h"
#include "proto/saved_model.pb.h"

namespace grapnel::host {
namespace {

using tensorflow::MetaGraphDef;
using tensorflow::TensorInfo;

constexpr uint32_t kGraphDefField = MetaGraphDef::kGraphDefFieldNumber;
constexpr char kInitSignature[] = "__saved_model_init_op";
constexpr char kMainOpCollection[] = "saved_model_main_op";
constexpr char kVariables[] = "variables";
constexpr char kLocalVariables[] = "local_variables";

bool IsInitializerCollection(std::string_view key) {
  return key == kMainOpCollection || key == "legacy_init_op" || key == "table_initializer";
}

uint32_t PartOfCollection(std::string_view key) {
  const bool is_assets = key == "saved_model_assets" || key == "asset_filepaths";
  if (is_assets || IsInitializerCollection(key)) return GRAPNEL_PART_INITIALIZERS;
  return key == kLocalVariables ? GRAPNEL_PART_LOCAL_VARIABLES : GRAPNEL_PART_COLLECTIONS;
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

// tf.saved_model.load runs their initializers if the model names none of its own.
void BindLocalVariables(Model& model, const MetaGraphDef& meta) {
  const auto& collections = meta.collection_def();
  if (!collections.contains(kLocalVariables) || meta.signature_def().contains(kInitSignature) ||
      collections.contains(kMainOpCollection) || collections.contains("legacy_init_op"))
    return;
  for (const std::string& bytes : collections.at(kLocalVariables).bytes_list().value()) {
    tensorflow::VariableDef variable;
    if (!variable.ParseFromString(bytes)) continue;
    KeepTensor(model, variable.initializer_name(), true, GRAPNEL_PART_LOCAL_VARIABLES,
               GRAPNEL_ENTRY_INITIALIZER);
  }
}

bool Names(const TensorInfo& info, const TensorName& tensor) {
  const TensorName own(info.name());
  return own.node == tensor.node && own.port == tensor.port;
}

PartialShape ShapeOf(const TensorInfo& info) {
  return info.has_tensor_shape() ? DecodeShape(info.tensor_shape().SerializeAsString())
                                 : std::nullopt;
}

void SetShape(TensorInfo& info, const PartialShape& shape) {
  tensorflow::TensorShapeProto& proto = *info.mutable_tensor_shape();
  proto.Clear();
  proto.set_unknown_rank(!shape);
  for (const int64_t size : shape.value_or(Dims())) proto.add_dim()->set_size(size);
}

template <typename Map>
void ChangeKeysOf(Map& map, const std::map<std::string, std::string>& keys) {
  const Map before = map;
  for (const auto& entry : keys) map.erase(entry.first);
  for (const auto& [key, new_key] : keys) {
    if (before.contains(key)) map[new_key] = before.at(key);
  }
}

// Whether the function that the saved objects run for this signature may touch any state.
bool MayHaveEffects(Model& model, const tensorflow::SavedObjectGraph& objects,
                    const std::string& signature) {
  int32_t at = 0;
  for (const std::string& name : {std::string("signatures"), signature}) {
    if (at < 0 || at >= objects.nodes_size()) return true;
    const auto& children = objects.nodes(at).children();
    const auto child = std::find_if(children.begin(), children.end(),
                                    [&](const auto& each) { return each.local_name() == name; });
    at = child != children.end() ? child->node_id() : -1;
  }
  if (at < 0 || at >= objects.nodes_size()) return true;
  const OpSignature* function = model.SignatureOf(
      Symbol(objects.nodes(at).bare_concrete_function().concrete_function_name()));
  return function == nullptr || function->is_stateful;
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
  (*meta.mutable_collection_def())[kMainOpCollection] = std::move(collection);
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

std::map<std::string, std::string> MetaGraph::assets() const {
  std::map<std::string, std::string> files;
  for (const tensorflow::AssetFileDef& asset : rest_->asset_file_def())
    files.emplace(asset.tensor_info().name(), asset.filename());
  const auto older = rest_->collection_def().find("saved_model_assets");
  if (older == rest_->collection_def().end()) return files;
  for (const google::protobuf::Any& any : older->second.any_list().value()) {
    if (tensorflow::AssetFileDef asset; asset.ParseFromString(any.value()))
      files.emplace(asset.tensor_info().name(), asset.filename());
  }
  return files;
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

const tensorflow::SavedObjectGraph& MetaGraph::objects() const { return rest_->object_graph_def(); }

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

void MetaGraph::DropInput(const TensorName& tensor) {
  for (auto& signature : *rest_->mutable_signature_def()) {
    tensorflow::SignatureDef& def = signature.second;
    for (const std::string& key : SortedKeys(def.inputs())) {
      if (!Names(def.inputs().at(key), tensor)) continue;
      def.mutable_inputs()->erase(key);
      def.mutable_defaults()->erase(key);
      is_overridden_ = true;
    }
  }
}

void MetaGraph::SetInputShape(const TensorName& tensor, const Dims& shape) {
  for (auto& signature : *rest_->mutable_signature_def()) {
    for (auto& input : *signature.second.mutable_inputs()) {
      if (!Names(input.second, tensor)) continue;
      is_overridden_ |= !Refines(shape, ShapeOf(input.second));
      SetShape(input.second, shape);
    }
  }
}

void MetaGraph::UpdateOutputShapes(const InferShape& infer) {
  for (auto& signature : *rest_->mutable_signature_def()) {
    for (auto& entry : *signature.second.mutable_outputs()) {
      TensorInfo& output = entry.second;
      if (output.name().empty() || output.dtype() == tensorflow::DT_INVALID) continue;
      PartialShape shape = infer(TensorName(output.name()));
      // What the signature said still holds for inputs that it allowed.
      const PartialShape said = is_overridden_ ? std::nullopt : ShapeOf(output);
      if (!shape) shape = said;
      for (size_t axis = 0; said && said->size() == shape->size() && axis < said->size(); ++axis) {
        if ((*shape)[axis] < 0) (*shape)[axis] = (*said)[axis];
      }
      SetShape(output, shape);
    }
  }
}

void MetaGraph::DropSignature(const std::string& name) {
  rest_->mutable_signature_def()->erase(name);
}

void MetaGraph::AddToSignature(const std::string& name, bool is_input,
                               const SignatureTensor& tensor) {
  tensorflow::SignatureDef& def = (*rest_->mutable_signature_def())[name];
  if (def.method_name().empty()) def.set_method_name("tensorflow/serving/predict");
  auto& side = is_input ? *def.mutable_inputs() : *def.mutable_outputs();
  std::string key = tensor.key;
  while (side.contains(key)) key += '_';
  TensorInfo& info = side[key];
  info.set_name(tensor.names.front());
  info.set_dtype(static_cast<tensorflow::DataType>(tensor.type));
  SetShape(info, tensor.shape);
  is_overridden_ = true;
}

void MetaGraph::ChangeKeys(const std::string& signature, bool is_input,
                           const std::map<std::string, std::string>& keys) {
  if (keys.empty()) return;
  tensorflow::SignatureDef& def = rest_->mutable_signature_def()->at(signature);
  ChangeKeysOf(is_input ? *def.mutable_inputs() : *def.mutable_outputs(), keys);
  if (is_input) ChangeKeysOf(*def.mutable_defaults(), keys);
  is_overridden_ = true;
}

void MetaGraph::Serve(std::string main_op) {
  main_op_ = std::move(main_op);
  if (std::ranges::count(tags(), "serve") > 0) return;
  rest_->mutable_meta_info_def()->clear_tags();
  rest_->mutable_meta_info_def()->add_tags("serve");
}

void MetaGraph::AddOps(OpCatalog& ops) const {
  for (const tensorflow::OpDef& def : rest_->meta_info_def().stripped_op_list().op()) {
    if (ops.Find(Symbol(def.name())) != nullptr) continue;
    if (std::optional<OpSignature> signature = DecodeOpDef(def.SerializeAsString()))
      ops.Add(*std::move(signature));
  }
}

void MetaGraph::Bind(Model& model, bool has_fetches) const {
  const std::vector<Signature> served = signatures();
  has_fetches |= !served.empty();
  if (rest_->has_object_graph_def()) {
    const auto is_silent = [&](const Signature& signature) {
      return signature.outputs.empty() && MayHaveEffects(model, objects(), signature.name);
    };
    if (!has_fetches || std::ranges::any_of(served, is_silent))
      model.object_flags |= GRAPNEL_MODEL_NEEDS_OBJECTS;
    if (is_overridden_) model.object_flags |= GRAPNEL_MODEL_STALE_OBJECTS;
    if (std::ranges::any_of(objects().nodes(), &tensorflow::SavedObject::has_resource))
      model.object_flags |= GRAPNEL_MODEL_RESOURCE_OBJECTS;
    model.object_flags |= GRAPNEL_MODEL_HAS_OBJECTS;
  }
  model.is_meta_graph = model.may_be_trained = true;
  // A name that leads nowhere is passed on as it is: TensorFlow minds only when it is used.
  for (const std::string& name : SortedKeys(rest_->signature_def())) {
    const tensorflow::SignatureDef& def = rest_->signature_def().at(name);
    const int32_t entry = name == kInitSignature ? GRAPNEL_ENTRY_INITIALIZER : GRAPNEL_ENTRY_SERVED;
    const uint32_t part = name == kInitSignature ? GRAPNEL_PART_INITIALIZERS : 0;
    for (const SignatureTensor& input : ListTensors(def.inputs())) {
      for (const std::string& tensor : input.names) FeedTensor(model, tensor);
    }
    for (const SignatureTensor& output : ListTensors(def.outputs())) {
      for (const std::string& tensor : output.names) KeepTensor(model, tensor, false, part, entry);
    }
  }
  const tensorflow::SaverDef& saver = rest_->saver_def();
  FeedTensor(model, saver.filename_tensor_name(), GRAPNEL_PART_SAVER);
  KeepTensor(model, saver.save_tensor_name(), false, GRAPNEL_PART_SAVER);
  KeepTensor(model, saver.restore_op_name(), false, GRAPNEL_PART_SAVER, GRAPNEL_ENTRY_RESTORE);
  for (const tensorflow::AssetFileDef& asset : rest_->asset_file_def())
    FeedTensor(model, asset.tensor_info().name(), GRAPNEL_PART_INITIALIZERS);
  for (const std::string& key : SortedKeys(rest_->collection_def())) {
    BindCollection(model, key, rest_->collection_def().at(key), has_fetches);
  }
  BindLocalVariables(model, *rest_);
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
  if (model.IsDetached(GRAPNEL_PART_INITIALIZERS)) {
    rest.mutable_signature_def()->erase(kInitSignature);
    rest.clear_asset_file_def();
  }
  auto& collections = *rest.mutable_collection_def();
  WireWriter graph_def = WriteGraphDef(model);
  tensorflow::CollectionDef variables;
  if (model.IsDetached(GRAPNEL_PART_COLLECTIONS) && !model.IsDetached(GRAPNEL_PART_SAVER) &&
      !rest.has_object_graph_def()) {
    if (collections.contains(kVariables)) variables = collections.at(kVariables);
    RelistVariables(model, variables, graph_def);
  }
  for (const std::string& key : SortedKeys(collections)) {
    if (model.IsDetached(PartOfCollection(key))) collections.erase(key);
  }
  if (variables.has_bytes_list()) collections[kVariables] = std::move(variables);
  if (!main_op_.empty()) {
    rest.mutable_signature_def()->erase(kInitSignature);
    collections[kMainOpCollection].Clear();
    collections[kMainOpCollection].mutable_node_list()->add_value(main_op_);
  }
  WireWriter out;
  out.Raw(SerializeDeterministically(rest));
  out.Message(kGraphDefField, graph_def);
  return out;
}

bool Refines(const Dims& shape, const PartialShape& declared) {
  const auto fits = [](int64_t size, int64_t allowed) { return allowed < 0 || size == allowed; };
  return !declared || std::ranges::equal(shape, *declared, fits);
}

}  // namespace grapnel::host
