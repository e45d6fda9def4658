#include "host/formats/renaming.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "host/values/suggestions.h"

namespace grapnel::host {
namespace {

constexpr std::string_view kRenamesAttr = "/";

template <typename... Parts>
absl::Status CannotRename(std::string_view name, const Parts&... why) {
  return UsageError("cannot rename ", Quoted(name), ": ", why...);
}

bool IsNodeName(std::string_view name) {
  const auto is_allowed = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("_./>-").find(c) != std::string_view::npos;
  };
  return !name.empty() && (absl::ascii_isalnum(name[0]) || name[0] == '.') &&
         std::ranges::all_of(name, is_allowed);
}

template <typename Use>
void ForEachSignatureTensor(std::span<const Signature> signatures, const Use& use) {
  for (const Signature& signature : signatures) {
    std::ranges::for_each(signature.inputs, use);
    std::ranges::for_each(signature.outputs, use);
  }
}

std::set<Output> TensorsWithKey(const LoadedModel& loaded, std::string_view key) {
  std::set<Output> tensors;
  ForEachSignatureTensor(loaded.keyed_signatures, [&](const SignatureTensor& entry) {
    if (entry.key != key) return;
    for (const std::string& name : entry.names)
      tensors.insert(FindTensor(loaded.model->main(), TensorName(name)));
  });
  return tensors;
}

absl::Status NothingToRename(const LoadedModel& loaded, std::string_view name) {
  std::vector<std::string_view> known;
  ForEachSignatureTensor(loaded.keyed_signatures,
                         [&](const SignatureTensor& entry) { known.push_back(entry.key); });
  const Graph& graph = loaded.model->main();
  for (NodeId id = 0; id < graph.capacity(); ++id) {
    if (graph.IsInFile(id)) known.push_back(graph[id].name);
  }
  return CannotRename(name, "no key and no tensor of the main graph has that name",
                      DidYouMean(name, known));
}

// Gives the nodes of a GraphDef all their new names at once, so that two may swap theirs.
class NodeRenamer {
 public:
  explicit NodeRenamer(const LoadedModel& loaded) : loaded_(loaded), graph_(loaded.model->main()) {}

  absl::StatusOr<RenamedTensors> Run() {
    for (const auto& [name, new_name] : RenamesOf(graph_.model()))
      RETURN_IF_ERROR(Plan(name, new_name));
    for (const auto& [new_name, wish] : wishes_) RETURN_IF_ERROR(Vacate(new_name));
    const RenamedTensors renamed = ListNewNames();
    std::vector<std::pair<NodeId, std::string_view>> moves(moves_.begin(), moves_.end());
    for (const auto& [new_name, wish] : wishes_) {
      if (!wish.takes_node) moves.emplace_back(AddAlias(wish.tensor), new_name);
    }
    FollowColocation();
    for (const auto& [id, name] : moves) graph_.Rename(id, name);
    return renamed;
  }

 private:
  struct Wish {
    Output tensor;
    // Else an Identity gets the name.
    bool takes_node = false;
  };

  bool KeepsOtherOutputs(Output tensor) const {
    const Node& node = graph_[tensor.node];
    if (node.is_opaque()) return (node.keep.ports & ~Keep::Bit(tensor.port)) != 0;
    for (int32_t port = 0; std::cmp_less(port, node.output_count()); ++port) {
      if (port != tensor.port && node.keep.HasPort(port)) return true;
    }
    return false;
  }

  absl::Status Plan(std::string_view name, std::string_view new_name) {
    const std::set<Output> keyed = TensorsWithKey(loaded_, name);
    if (keyed.size() > 1)
      return CannotRename(name, "that key stands for several tensors; name each of them");
    const Output tensor = keyed.empty() ? FindTensor(graph_, TensorName(name)) : *keyed.begin();
    if (tensor.node == kNoNode || tensor.port < 0)
      return CannotRename(name, "the result has no such tensor; --keep keeps one");
    if (new_name.ends_with(":0")) new_name.remove_suffix(2);
    if (!IsNodeName(new_name)) {
      return CannotRename(name, Quoted(new_name), " is no name for a node, which takes letters, ",
                          "digits and _./>- and begins with a letter, a digit or a dot");
    }
    new_name = graph_.model().Save(new_name);
    const bool means_node = keyed.empty() && !TensorName(name).has_port;
    const Wish wish = {tensor, tensor.port == 0 && !moves_.contains(tensor.node) &&
                                   (means_node || !KeepsOtherOutputs(tensor))};
    if (const auto [other, is_new] = wishes_.emplace(new_name, wish); !is_new) {
      return other->second.tensor == tensor
                 ? absl::OkStatus()
                 : CannotRename(name, "another tensor is to be ", Quoted(new_name), " too");
    }
    if (!wish.takes_node && graph_.TypeOf(tensor) == GRAPNEL_DT_INVALID)
      return CannotRename(name, "it needs an Identity, and its type is unknown");
    if (wish.takes_node) moves_[tensor.node] = new_name;
    wished_.insert(tensor);
    return absl::OkStatus();
  }

  // Whether a user of OUT will still look for the node under its old name.
  bool IsStillNamed(NodeId id) const {
    const Node& node = graph_[id];
    for (int32_t port = 0; std::cmp_less(port, std::max<size_t>(node.output_count(), 1)); ++port) {
      if (node.keep.HasPort(port) && !wished_.contains({id, port})) return true;
    }
    return false;
  }

  absl::Status Vacate(std::string_view name) {
    const NodeId holder = graph_.Find(name);
    if (holder == kNoNode || moves_.contains(holder)) return absl::OkStatus();
    if (IsStillNamed(holder)) {
      return UsageError("cannot give the name ", Quoted(name), ": ", Describe(graph_, holder),
                        " has it, and is fed, fetched or kept; rename that too");
    }
    std::string other;
    for (int suffix = 1; other.empty() || graph_.Find(other) != kNoNode || wishes_.contains(other);)
      other = Concat(name, "_", suffix++);
    moves_[holder] = graph_.model().Save(other);
    return absl::OkStatus();
  }

  RenamedTensors ListNewNames() const {
    RenamedTensors renamed;
    for (const auto& [id, name] : moves_) {
      for (int32_t port = 0; std::cmp_less(port, std::max<size_t>(graph_[id].output_count(), 1));
           ++port) {
        renamed.names[FeedName(graph_, {id, port})] = Concat(name, ":", port);
      }
    }
    for (const auto& [name, wish] : wishes_)
      renamed.names[FeedName(graph_, wish.tensor)] = Concat(name, ":0");
    return renamed;
  }

  // It stands before the readers of a tensor that is fed, so that it can be fed in its place.
  NodeId AddAlias(Output tensor) {
    const NodeId feed = graph_.Find(FeedName(graph_, tensor));
    NodeData alias = {.op = Symbol("Identity"), .device = graph_[tensor.node].device};
    alias.edges = {tensor};
    alias.input_count = 1;
    alias.attrs.Set(Symbol("T"), AttrValue::Type(WithoutRef(graph_.TypeOf(tensor))));
    alias.name = graph_.model().Save(Concat(":", graph_.capacity()));
    const NodeId id = graph_.Add(std::move(alias));
    if (feed != kNoNode) graph_.SetInput(feed, 0, {id});
    return id;
  }

  void FollowColocation() {
    if (!graph_.has_colocation()) return;
    const Symbol attr("_class");
    absl::flat_hash_map<std::string, std::string> groups;
    for (const auto& [id, name] : moves_)
      groups[Concat("loc:@", graph_[id].name)] = Concat("loc:@", name);
    for (NodeId id = 0; id < graph_.capacity(); ++id) {
      const AttrValue* value = graph_[id].alive ? graph_[id].attrs.Find(attr) : nullptr;
      if (value == nullptr) continue;
      const auto old_entries = value->Items<grapnel_string>(GRAPNEL_ATTR_STRING);
      std::vector<grapnel_string> entries(old_entries.begin(), old_entries.end());
      bool differs = false;
      for (grapnel_string& entry : entries) {
        const auto group = groups.find(ToAbsl(FromC(entry)));
        differs |= group != groups.end();
        if (group != groups.end()) entry = ToC(group->second);
      }
      if (!differs) continue;
      graph_.Edit(id, [&](NodeData& node) {
        node.attrs.Set(
            attr, AttrValue::FromItems(GRAPNEL_ATTR_STRING, true, entries.data(), entries.size()));
      });
    }
  }

  const LoadedModel& loaded_;
  Graph& graph_;
  // By the new name.
  std::map<std::string_view, Wish> wishes_;
  std::set<Output> wished_;
  std::map<NodeId, std::string_view> moves_;
};

}  // namespace

Renames RenamesOf(const Model& model) {
  Renames renames;
  const AttrValue* recorded = model.main().data().attrs.Find(kRenamesAttr);
  if (recorded == nullptr) return renames;
  const auto words = recorded->Items<grapnel_string>(GRAPNEL_ATTR_STRING);
  for (size_t i = 0; i + 1 < words.size(); i += 2) renames[FromC(words[i])] = FromC(words[i + 1]);
  return renames;
}

void RecordRename(Model& model, std::string_view name, std::string_view new_name) {
  Renames renames = RenamesOf(model);
  if (renames.contains(name) && renames[name] == new_name) return;
  renames[name] = new_name;
  std::vector<grapnel_string> words;
  for (const auto& [from, to] : renames) words.insert(words.end(), {ToC(from), ToC(to)});
  GraphData data = model.main().data();
  data.attrs.Set(Symbol(kRenamesAttr),
                 AttrValue::FromItems(GRAPNEL_ATTR_STRING, true, words.data(), words.size()));
  model.main().SetData(std::move(data));
}

absl::Status KeepRenamedTensors(const LoadedModel& loaded) {
  Model& model = *loaded.model;
  for (const std::string_view word : loaded.interface.renames) {
    const size_t equals = word.find('=');
    if (equals == std::string_view::npos || equals == 0 || equals + 1 == word.size())
      return UsageError("--rename ", Quoted(word), ": expected OLD=NEW");
    const std::string_view name = word.substr(0, equals);
    if (!TensorsWithKey(loaded, name).empty()) continue;
    const Output tensor = FindTensor(model.main(), TensorName(name));
    if (tensor.node == kNoNode || tensor.port < 0) return NothingToRename(loaded, name);
    KeepTensor(model, FeedName(model.main(), tensor), false);
  }
  return absl::OkStatus();
}

std::string RenamedTensors::NameOf(const std::string& old_name) const {
  const TensorName name(old_name);
  const auto found = names.find(Concat(name.node, ":", name.port));
  return found != names.end() ? found->second : old_name;
}

absl::StatusOr<RenamedTensors> RenameNodes(const LoadedModel& loaded) {
  return NodeRenamer(loaded).Run();
}

absl::Status RenameKeys(LoadedModel& loaded) {
  const std::vector<Signature> signatures = loaded.meta->signatures();
  std::map<const SignatureTensor*, std::string_view> new_keys;
  for (const auto& rename : RenamesOf(*loaded.model)) {
    const TensorName wanted(rename.first);
    const auto is_wanted = [&](const std::string& name) {
      return TensorName(name).node == wanted.node && TensorName(name).port == wanted.port;
    };
    std::vector<const SignatureTensor*> by_key;
    std::vector<const SignatureTensor*> by_tensor;
    ForEachSignatureTensor(signatures, [&](const SignatureTensor& entry) {
      if (entry.key == rename.first) by_key.push_back(&entry);
      if (std::ranges::any_of(entry.names, is_wanted)) by_tensor.push_back(&entry);
    });
    if (by_key.empty() && by_tensor.empty()) {
      return CannotRename(rename.first, "no signature has it, and only in a GraphDef are nodes ",
                          "renamed; an OUT that ends in .pb, with --checkpoint if need be, is one");
    }
    for (const SignatureTensor* entry : by_key.empty() ? by_tensor : by_key)
      new_keys[entry] = rename.second;
  }
  for (const Signature& signature : signatures) {
    for (const bool is_input : {true, false}) {
      std::map<std::string, std::string> keys;
      std::set<std::string_view> taken;
      for (const SignatureTensor& entry : is_input ? signature.inputs : signature.outputs) {
        const std::string_view key = new_keys.try_emplace(&entry, entry.key).first->second;
        if (!taken.insert(key).second) {
          return UsageError("cannot give the key ", Quoted(key),
                            " to two tensors of the signature ", Quoted(signature.name));
        }
        if (key != entry.key) keys[entry.key] = key;
      }
      loaded.meta->ChangeKeys(signature.name, is_input, keys);
    }
  }
  return absl::OkStatus();
}

}  // namespace grapnel::host
