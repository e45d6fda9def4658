// The families of evaluators, each defined in the file of its name.
#ifndef GRAPNEL_PLUGINS_EVALUATORS_FAMILIES_H_
#define GRAPNEL_PLUGINS_EVALUATORS_FAMILIES_H_

#include <grapnel/handler.hpp>

namespace grapnel::evaluators {

extern const Evaluators kBinary;
extern const Evaluators kGenerators;
extern const Evaluators kJoining;
extern const Evaluators kQuantized;
extern const Evaluators kReductions;
extern const Evaluators kShapes;
extern const Evaluators kSlicing;
extern const Evaluators kUnary;

}  // namespace grapnel::evaluators

#endif  // GRAPNEL_PLUGINS_EVALUATORS_FAMILIES_H_
