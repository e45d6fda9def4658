// What models tell of the integers and strings that are worth feeding them.
#ifndef GRAPNEL_HOST_INTERPRETER_INPUT_HINTS_H_
#define GRAPNEL_HOST_INTERPRETER_INPUT_HINTS_H_

#include <map>
#include <set>

#include "host/graph/model.h"
#include "host/interpreter/samples.h"

namespace grapnel::host {

class InputHints {
 public:
  // It points into the model.
  void Add(const Model& model);

  // Of that type and shape, drawn from what the models look up or compare with. Null if there is
  // nothing of the type.
  TensorPtr SampleKeys(const Tensor& like, Random& random) const;
  // Ends of ranges that an index may have, the largest first.
  std::vector<int64_t> IndexBounds() const;

 private:
  // The bytes of each.
  std::map<DType, std::vector<std::string_view>> keys_;
  // The first sizes of weights, and a few round numbers.
  std::set<int64_t> bounds_ = {100, 1000};
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_INTERPRETER_INPUT_HINTS_H_
