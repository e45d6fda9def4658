// What a MetaGraphDef holds beside its graph, and what that names in the graph.
#ifndef GRAPNEL_HOST_FORMATS_META_GRAPH_H_
#define GRAPNEL_HOST_FORMATS_META_GRAPH_H_

#include <functional>
#include <map>

#include "host/formats/graph_def.h"
#include "host/graph/model.h"
#include "host/values/tensor_proto.h"

namespace tensorflow {
class MetaGraphDef;
class SavedObjectGraph;
}  // namespace tensorflow

namespace grapnel::host {

struct SignatureTensor {
  std::string key;
  // Several for a sparse or composite tensor.
  std::vector<std::string> names;
  DType type = GRAPNEL_DT_INVALID;
  PartialShape shape;
};

struct Signature {
  std::string name;
  std::string method;
  // Sorted by key.
  std::vector<SignatureTensor> inputs;
  std::vector<SignatureTensor> outputs;
};

using InferShape = std::function<PartialShape(const TensorName&)>;

class MetaGraph {
 public:
  // It points into `proto`.
  static absl::StatusOr<MetaGraph> Read(std::string_view proto);

  std::string_view graph_def() const { return graph_def_; }
  std::vector<std::string> tags() const;
  // Sorted by name, without the entry that names the initializer.
  std::vector<Signature> signatures() const;
  const tensorflow::SavedObjectGraph& objects() const;
  // The names of the files in `assets`, by the tensors that a loader feeds their paths to.
  std::map<std::string, std::string> assets() const;

  // Drops the signatures but for these.
  absl::Status KeepSignatures(const std::vector<std::string>& names);
  // Takes the tensor out of the inputs of every signature.
  void DropInput(const TensorName& tensor);
  // Gives the tensor this shape wherever it is an input.
  void SetInputShape(const TensorName& tensor, const Dims& shape);
  // Brings the shapes of the outputs in line with those of the inputs.
  void UpdateOutputShapes(const InferShape& infer);
  void DropSignature(const std::string& name);
  // Makes the signature if there is none. Underscores are added to a key that is taken.
  void AddToSignature(const std::string& name, bool is_input, const SignatureTensor& tensor);
  // From old keys to new ones, all at once. No two tensors may end up with one key.
  void ChangeKeys(const std::string& signature, bool is_input,
                  const std::map<std::string, std::string>& keys);
  // Tags it for serving. A loader runs the node `main_op`, unless that is empty.
  void Serve(std::string main_op);
  // Whether a signature has come to differ from the function that the saved objects run for it.
  bool is_overridden() const { return is_overridden_; }
  // Adds the signatures of the ops that it was saved with.
  void AddOps(OpCatalog& ops) const;
  // Keeps everything that it names in `model`, which was read from its graph. Its training op
  // counts as a fetch unless a signature or the user (`has_fetches`) names some.
  void Bind(Model& model, bool has_fetches) const;

  // With `model` for its graph, and without the parts that passes let go of.
  WireWriter Write(const Model& model) const;

 private:
  std::string_view graph_def_;
  std::shared_ptr<tensorflow::MetaGraphDef> rest_;
  std::string main_op_;
  bool is_overridden_ = false;
};

// Whether every tensor that has `shape` also has `declared`.
bool Refines(const Dims& shape, const PartialShape& declared);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_META_GRAPH_H_
