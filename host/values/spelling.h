// Finding what a mistyped name may have meant.
#ifndef GRAPNEL_HOST_VALUES_SPELLING_H_
#define GRAPNEL_HOST_VALUES_SPELLING_H_

#include <string>
#include <string_view>
#include <vector>

namespace grapnel::host {

// `; did you mean "a" or "b"?` for the nearest of `names`, or nothing if none is near.
std::string DidYouMean(std::string_view typed, const std::vector<std::string_view>& names);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_VALUES_SPELLING_H_
