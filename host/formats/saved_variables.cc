#include "host/formats/saved_variables.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"

namespace grapnel::host {
namespace {

constexpr std::string_view kReplacedPrefix = "/";

bool IsReplacedTensor(const Attr& attr) {
  return attr.name.view().starts_with(kReplacedPrefix) && attr.name.view() != kReplacedPrefix;
}

std::string ShapeText(std::span<const int64_t> dims) {
  const auto size = [](std::string* out, int64_t dim) { *out += dim < 0 ? "?" : Concat(dim); };
  return Concat("[", absl::StrJoin(dims, ",", size), "]");
}

PartialShape ShapeOfVariable(const Node& variable) {
  const AttrValue* attr = variable.attr("shape");
  if (attr == nullptr) return std::nullopt;
  const auto shapes = attr->Items<grapnel_shape>(GRAPNEL_ATTR_SHAPE);
  // The oldest op spells an unknown shape as a scalar.
  if (shapes.empty() || shapes[0].rank < 0 || (shapes[0].rank == 0 && variable.op == "Variable"))
    return std::nullopt;
  return Dims(shapes[0].dims, shapes[0].dims + shapes[0].rank);
}

// It may have come from a child process, which nothing has checked.
absl::Status CheckReplacement(std::string_view key, const CheckpointEntry& entry,
                              const TensorPtr& value) {
  if (value && value->dtype == entry.type && std::ranges::equal(value->shape(), entry.shape) &&
      value->stored == value->elements) {
    return absl::OkStatus();
  }
  return Error("a pass replaced ", Quoted(key), " by a value of another type or shape");
}

// TensorFlow names the parts of a partitioned variable NAME/part_0 and so on, in the order of their
// offsets, and saves them as slices of NAME.
std::optional<SavedPlace> PlaceOfPart(std::string_view name,
                                      const CheckpointFiles::Entries& index) {
  constexpr std::string_view kPart = "/part_";
  const size_t cut = name.rfind(kPart);
  size_t number = 0;
  if (cut == std::string_view::npos ||
      !absl::SimpleAtoi(ToAbsl(name.substr(cut + kPart.size())), &number))
    return std::nullopt;
  const auto whole = index.find(name.substr(0, cut));
  if (whole == index.end() || number >= whole->second.pieces.size()) return std::nullopt;
  std::vector<const TensorSlice*> slices;
  for (const SavedPiece& piece : whole->second.pieces) slices.push_back(&piece.slice);
  std::ranges::sort(slices, [](auto* a, auto* b) { return a->starts < b->starts; });
  std::string text = absl::StrJoin(whole->second.shape, " ");
  for (size_t axis = 0; axis < slices[number]->starts.size(); ++axis) {
    text += Concat(axis == 0 ? " " : ":", slices[number]->starts[axis], ",",
                   slices[number]->sizes[axis]);
  }
  return SavedPlace{whole->first, text};
}

}  // namespace

SavedVariables::SavedVariables(Model& model, const MetaGraph* meta,
                               std::span<const Capture> captures,
                               std::shared_ptr<CheckpointFiles> files)
    : model_(model), files_(std::move(files)) {
  const Graph& graph = model.main();
  AddRestorations();
  if (meta != nullptr) meta_ = *meta;
  for (const auto [node, object] : captures) objects_.emplace(VariableNameOf(graph[node]), object);
  if (RestoreOpOf(model) != kNoNode) return;
  for (NodeId id = 0; id < graph.capacity(); ++id) {
    if (IsVariable(graph[id])) node_names_.emplace(VariableNameOf(graph[id]), graph[id].name);
  }
}

void SavedVariables::AddRestorations() {
  for (const auto& [graph, id, place] : FindRestorations(model_)) {
    has_restore_ops_ = true;
    const Node& variable = (*graph)[id];
    SavedPlace& chosen = places_.try_emplace(VariableNameOf(variable), place).first->second;
    if (chosen.key == place.key) continue;
    const std::string other = chosen.key;
    if (place.key == variable.name) chosen = place;
    if (!doubt_.empty()) continue;
    doubt_ = Concat("the graph's savers disagree: they restore ", Quoted(variable.name), " from ",
                    Quoted(other), " and from ", Quoted(place.key), ". ", Quoted(chosen.key),
                    " is taken; a .meta file says which saver is meant");
  }
}

absl::StatusOr<DType> SavedVariables::TypeOf(std::string_view key) {
  ASSIGN_OR_RETURN(const CheckpointEntry* entry, files_->Find(key));
  return entry->type;
}

absl::StatusOr<std::optional<int64_t>> SavedVariables::SizeOf(std::string_view key) {
  return files_->SizeOf(key);
}

absl::StatusOr<TensorPtr> SavedVariables::Read(std::string_view key, std::string_view slice) {
  ASSIGN_OR_RETURN(const CheckpointEntry* entry, files_->Find(key));
  const std::optional<TensorSlice> wanted = TensorSlice::Parse(slice, entry->shape);
  if (!wanted) {
    return Error(Quoted(key), " is saved with the shape ", ShapeText(entry->shape),
                 ", which has no slice ", Quoted(slice));
  }
  is_read_ = true;
  const AttrValue* replaced = model_.main().data().attrs.Find(Concat(kReplacedPrefix, key));
  if (replaced == nullptr) return files_->Read(key, *wanted);
  RETURN_IF_ERROR(CheckReplacement(key, *entry, replaced->tensor()));
  const TensorPiece whole = {TensorSlice::Whole(entry->shape), replaced->tensor()};
  return Assemble(entry->type, *wanted, {&whole, 1});
}

absl::StatusOr<const SavedPlace*> SavedVariables::PlaceOf(const Node& variable) {
  const VariableName name = VariableNameOf(variable);
  if (const auto found = places_.find(name); found != places_.end()) return &found->second;
  const auto object = objects_.find(name);
  const auto node = node_names_.find(name);
  if (object == objects_.end() && node == node_names_.end()) return nullptr;
  ASSIGN_OR_RETURN(const CheckpointFiles::Entries* index, files_->Index());
  if (object != objects_.end() && index->contains(kObjectGraphKey)) {
    if (!object_keys_) {
      ASSIGN_OR_RETURN(const TensorPtr saved, files_->Read(kObjectGraphKey));
      object_keys_ = KeysOfObjects(meta_->objects(), saved->elements == 1 ? saved->element(0) : "");
    }
    if (const auto key = object_keys_->find(object->second); key != object_keys_->end())
      return &(places_[name] = {key->second});
  }
  if (node == node_names_.end()) return nullptr;
  if (!index->contains(node->second)) {
    if (const auto part = PlaceOfPart(node->second, *index)) return &(places_[name] = *part);
    // One that the savers of the graph pass over is local. Else the checkpoint is the wrong one.
    if (has_restore_ops_) return nullptr;
  }
  return &(places_[name] = {node->second});
}

absl::StatusOr<SavedVariables::Location> SavedVariables::Locate(const Node& variable) {
  ASSIGN_OR_RETURN(const SavedPlace* place, PlaceOf(variable));
  if (place == nullptr) return Location();
  ASSIGN_OR_RETURN(const CheckpointEntry* entry, files_->Find(place->key));
  const auto mismatch = [&](const auto&... how) {
    return Error("the variable ", Quoted(variable.name), " is saved as ", Quoted(place->key),
                 ", which ", how..., "; is it the checkpoint of another model?");
  };
  const AttrValue* type = variable.attr("dtype");
  if (type != nullptr && type->number() != entry->type) return mismatch("is of another type");
  if (!*files_->SizeOf(place->key)) return Location();
  const std::optional<TensorSlice> slice = TensorSlice::Parse(place->slice, entry->shape);
  if (!slice)
    return mismatch("has the shape ", ShapeText(entry->shape), " and no slice ", place->slice);
  const PartialShape declared = ShapeOfVariable(variable);
  const auto fits = [](int64_t want, int64_t got) { return want < 0 || want == got; };
  if (!declared || std::ranges::equal(*declared, slice->sizes, fits))
    return Location{place, entry, *slice, slice->sizes};
  if (place->is_reshaped && ElementCount(*declared) == slice->elements())
    return Location{place, entry, *slice, *declared};
  // The object of a ShardedVariable's shard has the key of the whole, which the saver restores into
  // a variable of its own. Nothing says which rows are the shard's.
  const auto is_whole = [&](const auto& other) {
    return other.second.key == place->key && !other.second.slice.empty();
  };
  if (place->slice.empty() && std::ranges::any_of(places_, is_whole)) return Location();
  return mismatch("has the shape ", ShapeText(slice->sizes), ", not ", ShapeText(*declared));
}

absl::StatusOr<SavedVariables::Location> SavedVariables::LocateSaved(const Node& variable) {
  ASSIGN_OR_RETURN(Location location, Locate(variable));
  if (location.place != nullptr) return location;
  return Error("the checkpoint holds no value for the variable ", Quoted(variable.name));
}

absl::StatusOr<std::optional<int64_t>> SavedVariables::SizeOf(const Node& variable) {
  ASSIGN_OR_RETURN(const Location location, Locate(variable));
  if (location.place == nullptr) return std::nullopt;
  int64_t bytes = 0;
  if (location.entry->type == GRAPNEL_DT_STRING) {
    // Some formats tell no size of strings, and they are seldom many.
    ASSIGN_OR_RETURN(const TensorPtr strings, Read(variable));
    for (int64_t i = 0; i < strings->elements; ++i)
      bytes += static_cast<int64_t>(WireWriter::FieldSize(strings->element(i).size()));
    return bytes;
  }
  const size_t width = grapnel_dtype_size(location.entry->type);
  return __builtin_mul_overflow(location.slice.elements(), width, &bytes) ? INT64_MAX : bytes;
}

absl::StatusOr<TensorPtr> SavedVariables::Read(const Node& variable) {
  ASSIGN_OR_RETURN(const Location location, LocateSaved(variable));
  ASSIGN_OR_RETURN(const TensorPtr value, Read(location.place->key, location.place->slice));
  return value->Reshaped(location.shape);
}

absl::Status SavedVariables::Replace(const Node& variable, const TensorPtr& value) {
  ASSIGN_OR_RETURN(const Location location, LocateSaved(variable));
  const auto& [place, entry, slice, shape] = location;
  if (value->dtype != entry->type || !std::ranges::equal(value->shape(), shape)) {
    return Error("gave the variable ", Quoted(variable.name), " a value that is not ",
                 DTypeName(entry->type), ShapeText(shape));
  }
  const TensorPtr expanded = value->Expanded();
  if (!expanded) return Error("gave ", Quoted(variable.name), " a value past the limit of 2 GiB");
  const TensorSlice whole = TensorSlice::Whole(entry->shape);
  std::vector<TensorPiece> pieces;
  if (slice != whole) {
    ASSIGN_OR_RETURN(TensorPtr rest, Read(place->key));
    pieces.push_back({whole, std::move(rest)});
  }
  pieces.push_back({slice, expanded->Reshaped(slice.sizes)});
  GraphData data = model_.main().data();
  data.attrs.Set(Symbol(Concat(kReplacedPrefix, place->key)),
                 AttrValue::Of(Assemble(entry->type, whole, pieces)));
  model_.main().SetData(std::move(data));
  return absl::OkStatus();
}

bool HasReplacedTensors(const Model& model) {
  return std::ranges::any_of(model.main().data().attrs, IsReplacedTensor);
}

absl::StatusOr<CheckpointContents> ReplacedTensors(const Model& model, CheckpointFiles& files) {
  CheckpointContents replaced;
  for (const auto& [name, value] : model.main().data().attrs) {
    if (!IsReplacedTensor({name, value})) continue;
    const std::string_view key = name.view().substr(kReplacedPrefix.size());
    ASSIGN_OR_RETURN(const CheckpointEntry* entry, files.Find(key));
    RETURN_IF_ERROR(CheckReplacement(key, *entry, value->tensor()));
    replaced.emplace(key, value->tensor());
  }
  return replaced;
}

}  // namespace grapnel::host
