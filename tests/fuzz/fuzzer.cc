// libFuzzer's way in:  fuzzer --target=NAME CORPUS [FLAG...]  or  fuzzer --target=NAME FILE
//
// The target's seeds are written into the folder CORPUS first.

#include <algorithm>
#include <fstream>

#include "host/loader/kernels.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/mutation.h"

namespace {

const grapnel::host::fuzz::Target* target = nullptr;

}  // namespace

// The leak checker crashes on the thread-local storage of loaded libraries if it tracks that.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "intercept_tls_get_addr=0";
}

extern "C" int LLVMFuzzerInitialize(const int* count, char*** words) {
  using namespace grapnel::host;
  for (const fuzz::Target* each : fuzz::kTargets) {
    if (*count > 2 && (*words)[1] == Concat("--target=", each->name)) target = each;
  }
  fuzz::Require(target != nullptr, "expected --target=NAME, and a folder or a file");
  const Path corpus = (*words)[2];
  // libFuzzer follows only the libraries that are loaded by the time this returns.
  fuzz::Plugins();
  fuzz::Require(LoadKernels().status(), "the kernels do not load");
  for (int number = 0; const auto& seed : IsFolder(corpus) ? target->seeds() : fuzz::Seeds()) {
    std::ofstream(corpus / Concat("seed-", number++), std::ios::binary) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

extern "C" [[gnu::visibility("default")]] size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size,
                                                                         size_t capacity,
                                                                         unsigned seed) {
  using namespace grapnel::host;
  Random random(seed);
  if (!target->is_text || random.Below(4) == 0) return LLVMFuzzerMutate(data, size, capacity);
  char* const text = reinterpret_cast<char*>(data);
  return fuzz::MutateWords({text, size}, random).copy(text, capacity);
}
