// One GraphDef in memory: the main graph, its functions, and what the world outside needs of them.
#ifndef GRAPNEL_HOST_GRAPH_MODEL_H_
#define GRAPNEL_HOST_GRAPH_MODEL_H_

#include <functional>
#include <memory_resource>

#include "grapnel/c/model.h"
#include "host/graph/journal.h"
#include "host/ops/op_catalog.h"

namespace grapnel::host {

// A node of the main graph that something outside it names.
struct Root {
  std::string name;
  Keep keep;
  // The GRAPNEL_PART_* that names it, or 0 for one that no pass may let go of.
  uint32_t part = 0;
  // One of GRAPNEL_ENTRY_*, or 0.
  int32_t entry = 0;
};

// The values of a model's variables. Each is read only when it is asked for.
class Checkpoint {
 public:
  virtual ~Checkpoint() = default;

  // By key. An error if there is none.
  virtual absl::StatusOr<DType> TypeOf(std::string_view key) = 0;
  // Nothing for a tensor that holds neither numbers nor strings.
  virtual absl::StatusOr<std::optional<int64_t>> SizeOf(std::string_view key) = 0;
  virtual absl::StatusOr<TensorPtr> Read(std::string_view key) = 0;
  // A slice as a restore op spells it, or the whole if that is empty.
  virtual absl::StatusOr<TensorPtr> Read(std::string_view key, std::string_view slice) = 0;

  // By variable, as <grapnel/c/model.h> says.
  virtual absl::StatusOr<std::optional<int64_t>> SizeOf(const Node& variable) = 0;
  virtual absl::StatusOr<TensorPtr> Read(const Node& variable) = 0;
  virtual absl::Status Replace(const Node& variable, const TensorPtr& value) = 0;
};

class Model {
 public:
  explicit Model(OpCatalog ops);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  Graph& operator[](GraphId id) const { return *graphs_[id]; }
  Graph& main() const { return *graphs_[kMainGraph]; }
  // Ids run up to here, removed functions included.
  GraphId capacity() const { return static_cast<GraphId>(graphs_.size()); }
  // The main graph, then the live functions.
  std::vector<Graph*> Graphs() const;
  Graph* FindFunction(Symbol name) const;
  // The name must be free.
  Graph& AddFunction(GraphData data);
  // Adds removed functions, or drops removed functions, at the end.
  void Resize(GraphId capacity);
  size_t NodeCount() const;

  OpCatalog& ops() { return ops_; }
  // Of an op, or of a function that is used as one.
  const OpSignature* SignatureOf(Symbol op);
  TypingPool& typings() { return typings_; }
  const Typing* opaque_typing() const { return opaque_typing_; }

  Journal& journal() { return journal_; }
  // Grows with every edit and every undo.
  uint32_t revision() const { return stamp_; }
  uint32_t NextStamp() { return ++stamp_; }

  // A copy that lives as long as the model.
  std::string_view Save(std::string_view text);
  // Keeps memory that the model points into.
  void Hold(std::shared_ptr<const void> storage) { held_.push_back(std::move(storage)); }

  // Keeps what `root` names. False if there is no such node.
  bool AddRoot(Root root);
  const std::vector<Root>& roots() const { return roots_; }
  // Pins a function on behalf of a GRAPNEL_PART_*, or for good if `part` is 0.
  void PinFunction(Symbol name, uint32_t part);
  // Lets go of what only these parts name. The writer then leaves the parts out.
  void Detach(uint32_t parts);

  bool IsDetached(uint32_t parts) const { return (main().data().detached_parts & parts) == parts; }
  bool IsTrainable() const {
    return may_be_trained && !IsDetached(GRAPNEL_PART_OBJECTS | GRAPNEL_PART_COLLECTIONS);
  }

  // For Graph::SetData.
  void Reindex(GraphId id, const GraphData& before, const GraphData& after);

  // Of a MetaGraph or SavedModel, whose signatures, saver and objects are other ways in.
  bool is_meta_graph = false;
  // A serialized tf.data.Dataset.
  bool is_dataset = false;
  // Lent by a running TensorFlow, as GRAPNEL_MODEL_LIVE says. Set before the graph is read.
  bool is_live = false;
  // Whatever has been detached.
  bool may_be_trained = false;
  // The file had a node whose inputs lie in different loops. TensorFlow minds only if it is run, so
  // the model is taken, and no pass is blamed for such a node.
  bool mixes_frames = false;
  // The GRAPNEL_MODEL_* flags that describe the saved objects.
  uint32_t object_flags = 0;
  // The most that passes want the file to take, and how often an earlier run has overfilled it.
  int64_t file_limit = kMaxMessageBytes;
  int overfills = 0;
  int32_t producer = 0;
  // Fields of the GraphDef and of its library that grapnel passes on, each with its tag.
  std::string other_fields;
  std::string other_library_fields;
  // Null if the model has none.
  std::shared_ptr<Checkpoint> checkpoint;

 private:
  struct CallSignature {
    uint32_t revision = 0;
    const OpSignature* signature = nullptr;
  };

  std::vector<std::shared_ptr<const void>> held_;
  std::pmr::monotonic_buffer_resource text_;
  OpCatalog ops_;
  TypingPool typings_;
  const Typing* opaque_typing_;
  Journal journal_;
  uint32_t stamp_ = 0;
  std::vector<std::unique_ptr<Graph>> graphs_;
  absl::flat_hash_map<Symbol, GraphId> functions_;
  absl::flat_hash_map<Symbol, CallSignature> call_signatures_;
  // Nodes point at these, so one that is out of date stays.
  std::deque<OpSignature> call_signature_storage_;
  std::vector<Root> roots_;
  std::vector<std::pair<Symbol, uint32_t>> function_roots_;
};

// The names of a function's results, in order: those it was read with, or made from the nodes'.
std::vector<std::string> ResultNames(const Graph& function);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_GRAPH_MODEL_H_
