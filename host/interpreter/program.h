// A model as its user runs it: restored and initialized, then fed and fetched by name.
#ifndef GRAPNEL_HOST_INTERPRETER_PROGRAM_H_
#define GRAPNEL_HOST_INTERPRETER_PROGRAM_H_

#include "host/formats/model_file.h"
#include "host/interpreter/interpreter.h"
#include "host/interpreter/npz.h"

namespace grapnel::host {

// One way of running a model, in words that another model of the same source understands too.
struct Entry {
  struct Port {
    // Empty outside a signature.
    std::string key;
    // Such as "x:0".
    std::string name;
    // Which of the key's tensors it is.
    size_t part = 0;
  };

  // Empty for none.
  std::string signature;
  std::vector<Port> inputs;
  // An op without outputs is run for its effect.
  std::vector<Port> outputs;
};

struct Feed {
  Output tensor;
  TensorPtr value;
};

struct Evaluation {
  struct State {
    TensorPtr value;
    bool was_written = false;
    bool is_seeded = false;
  };

  // One for each fetch. An op without outputs gives null.
  std::vector<absl::StatusOr<TensorPtr>> results;
  // After the run.
  std::map<std::string, State> variables;
  // Of the run alone.
  double seconds = 0;
  int64_t op_count = 0;
  int64_t work = 0;
};

struct RunOptions {
  // As the fields of Interpreter.
  bool is_tolerant = false;
  bool seeds_variables = false;
  decltype(Interpreter::observer) observer;
  // The run is made once before, unobserved, and starts from the state that this has left.
  bool is_repeated = false;
};

// Gives the variables their values from the checkpoint, if there is one.
absl::Status Restore(Model& model, Interpreter& interpreter);

class Program {
 public:
  // `name` stands before errors. All arguments must outlive it.
  Program(std::string name, const LoadedModel& loaded, Handlers& evaluators)
      : name_(std::move(name)), loaded_(loaded), evaluators_(evaluators) {}

  const std::string& name() const { return name_; }
  Model& model() const { return *loaded_.model; }
  const Graph& graph() const { return model().main(); }

  // The one that the flags describe, else one for each signature, else the one of the graph's
  // results. `serving_default` comes first.
  std::vector<Entry> Entries(const Interface& interface) const;
  bool has_signatures() const { return !signatures().empty(); }
  bool HasSignature(std::string_view name) const;

  // By its key, if the model has that signature, else by its name. No node if there is none.
  Output Find(const Entry& entry, const Entry::Port& port, bool is_input) const;
  // A tensor's name, or a key of an input.
  Output FindInput(const Entry& entry, std::string_view name) const;
  std::string NameOf(Output tensor) const;
  // The Placeholders without which the fetches cannot be run, these feeds aside.
  std::vector<Output> MissingInputs(std::span<const Output> fetches,
                                    std::span<const Output> feeds) const;
  PartialShape DeclaredShape(Output input) const;
  // Checks the array against the input's type and shape.
  absl::StatusOr<Feed> MakeFeed(Output input, const TensorPtr& array) const;

  // Each run starts from the model as it was saved.
  absl::StatusOr<Evaluation> Run(std::span<const Feed> feeds, std::span<const Output> fetches,
                                 const RunOptions& options = {}) const;

 private:
  std::vector<Signature> signatures() const;
  absl::StatusOr<Evaluation> RunFresh(std::span<const Feed> feeds, std::span<const Output> fetches,
                                      const RunOptions& options) const;

  std::string name_;
  const LoadedModel& loaded_;
  Handlers& evaluators_;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_INTERPRETER_PROGRAM_H_
