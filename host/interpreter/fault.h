// Telling the author of a pass what it got wrong.
#ifndef GRAPNEL_HOST_INTERPRETER_FAULT_H_
#define GRAPNEL_HOST_INTERPRETER_FAULT_H_

#include "host/interpreter/trials.h"

namespace grapnel::host {

// One line: the nodes before and after, the input, and both values.
std::string DescribeFault(const Pairing& pairing, const Fragment& fragment,
                          const Counterexample& found);

// A listing of the old side, with Placeholders for its leaves, whose one result is the node `out`.
std::string ListAsCase(const Pairing& pairing, const Fragment& fragment, Inference& facts);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_INTERPRETER_FAULT_H_
