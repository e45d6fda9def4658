// A checkpoint as one model sees it: by its variables, and with the values that passes replaced.
#ifndef GRAPNEL_HOST_FORMATS_SAVED_VARIABLES_H_
#define GRAPNEL_HOST_FORMATS_SAVED_VARIABLES_H_

#include "host/formats/checkpoint_writer.h"
#include "host/formats/meta_graph.h"
#include "host/formats/saved_objects.h"
#include "host/formats/saver.h"

namespace grapnel::host {

// A variable's key is the one that the saver restores it from, else that of its saved object. In a
// graph that names no saver, it is what the restore ops say, else the name of the node.
//
// A replaced tensor is an attribute of the main graph, named by a slash and its key. So the journal
// undoes it, and carries it from a child process, as it does any other edit.
class SavedVariables : public Checkpoint {
 public:
  // Before any pass has run. `meta` may be null. `captures` are those of the graph as it was read.
  SavedVariables(Model& model, const MetaGraph* meta, std::span<const Capture> captures,
                 std::shared_ptr<CheckpointFiles> files);

  absl::StatusOr<DType> TypeOf(std::string_view key) override;
  absl::StatusOr<std::optional<int64_t>> SizeOf(std::string_view key) override;
  absl::StatusOr<TensorPtr> Read(std::string_view key) override { return Read(key, ""); }
  absl::StatusOr<TensorPtr> Read(std::string_view key, std::string_view slice) override;

  absl::StatusOr<std::optional<int64_t>> SizeOf(const Node& variable) override;
  absl::StatusOr<TensorPtr> Read(const Node& variable) override;
  absl::Status Replace(const Node& variable, const TensorPtr& value) override;

  // Whether any value has been asked for.
  bool is_read() const { return is_read_; }
  // Empty unless the graph has savers that disagree.
  const std::string& doubt() const { return doubt_; }

 private:
  struct Location {
    const SavedPlace* place = nullptr;
    const CheckpointEntry* entry = nullptr;
    TensorSlice slice;
    // That of the variable, as far as the checkpoint tells it.
    Dims shape;
  };

  void AddRestorations();
  absl::StatusOr<const SavedPlace*> PlaceOf(const Node& variable);
  // Without a place if the variable is not saved, or not as numbers or strings.
  absl::StatusOr<Location> Locate(const Node& variable);
  absl::StatusOr<Location> LocateSaved(const Node& variable);

  Model& model_;
  std::shared_ptr<CheckpointFiles> files_;
  std::optional<MetaGraph> meta_;
  std::map<VariableName, SavedPlace> places_;
  // For those without a place so far.
  std::map<VariableName, int32_t> objects_;
  std::optional<std::map<int32_t, std::string>> object_keys_;
  std::map<VariableName, std::string> node_names_;
  bool has_restore_ops_ = false;
  bool is_read_ = false;
  std::string doubt_;
};

// The tensors that passes have replaced.
absl::StatusOr<CheckpointContents> ReplacedTensors(const Model& model, CheckpointFiles& files);
bool HasReplacedTensors(const Model& model);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_SAVED_VARIABLES_H_
