// The tables of rules, one for each file of this folder.
#ifndef GRAPNEL_PLUGINS_ARITHMETIC_SIMPLIFICATION_FAMILIES_H_
#define GRAPNEL_PLUGINS_ARITHMETIC_SIMPLIFICATION_FAMILIES_H_

#include "grapnel/match.hpp"

namespace grapnel::arithmetic {

using namespace match;
using Ints = std::vector<int64_t>;

extern const std::span<const Rule> kCastRules;
extern const std::span<const Rule> kJoinRules;
extern const std::span<const Rule> kLogicRules;
extern const std::span<const Rule> kNeutralRules;
extern const std::span<const Rule> kNoOpRules;
extern const std::span<const Rule> kRectifierRules;
extern const std::span<const Rule> kReshapeRules;
extern const std::span<const Rule> kSignRules;
extern const std::span<const Rule> kSliceRules;
extern const std::span<const Rule> kTransposeRules;
extern const std::span<const Rule> kTransposeFlagRules;

}  // namespace grapnel::arithmetic

#endif  // GRAPNEL_PLUGINS_ARITHMETIC_SIMPLIFICATION_FAMILIES_H_
