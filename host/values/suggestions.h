// Finding what a mistyped name may have meant.
#ifndef GRAPNEL_HOST_VALUES_SUGGESTIONS_H_
#define GRAPNEL_HOST_VALUES_SUGGESTIONS_H_

#include <string>
#include <string_view>
#include <vector>

namespace grapnel::host {

// The letters to add, drop or change to get from one to the other, whatever their case.
size_t EditDistance(std::string_view a, std::string_view b);

// `; did you mean "a" or "b"?` for the nearest of `names`, or nothing if none is near.
std::string DidYouMean(std::string_view typed, const std::vector<std::string_view>& names);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_VALUES_SUGGESTIONS_H_
