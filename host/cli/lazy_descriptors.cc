// Before main, protobuf's generated code parses and indexes the descriptor of every message, which
// only text files need. It does the same by itself when a descriptor is first asked for. So the
// linker's --wrap sends the early calls, those of AddDescriptorsRunner's constructor, here.

namespace grapnel::host {

void SkipAddDescriptors(void* runner, const void* table) __asm__(
    "__wrap__ZN6google8protobuf8internal20AddDescriptorsRunnerC1EPKNS1_15DescriptorTableE");

void SkipAddDescriptors(void* /*runner*/, const void* /*table*/) {}

}  // namespace grapnel::host
