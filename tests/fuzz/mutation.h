// Changes to a listing or a config that it still parses after, as few changes to its bytes do.
#ifndef GRAPNEL_TESTS_FUZZ_MUTATION_H_
#define GRAPNEL_TESTS_FUZZ_MUTATION_H_

#include "host/interpreter/samples.h"
#include "host/values/status.h"

namespace grapnel::host::fuzz {

// Puts an extreme number for a number, a type for a type or a node for an operand, or makes a list
// longer or shorter.
std::string MutateWords(std::string_view text, Random& random);

}  // namespace grapnel::host::fuzz

#endif  // GRAPNEL_TESTS_FUZZ_MUTATION_H_
