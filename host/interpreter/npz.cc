#include "host/interpreter/npz.h"

#include <minizip/unzip.h>
#include <minizip/zip.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "host/interpreter/numbers.h"
#include "host/interpreter/value.h"

namespace grapnel::host {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr std::string_view kNpyEnding = ".npy";
// Of all the arrays of a file, unpacked.
constexpr int64_t kMaxNpzBytes = kMaxMessageBytes;
constexpr std::string_view kPastNpzLimit = "its arrays are larger than 2 GiB";
// What a string takes in memory beside its text, which may be a single byte.
constexpr int64_t kBytesOfString = sizeof(std::string) + sizeof(grapnel_string);

// The first line for a code says how it is read.
constexpr std::pair<std::string_view, DType> kNumPyTypes[] = {
    {"f2", GRAPNEL_DT_HALF},      {"f4", GRAPNEL_DT_FLOAT},       {"f8", GRAPNEL_DT_DOUBLE},
    {"c8", GRAPNEL_DT_COMPLEX64}, {"c16", GRAPNEL_DT_COMPLEX128}, {"b1", GRAPNEL_DT_BOOL},
    {"i1", GRAPNEL_DT_INT8},      {"i2", GRAPNEL_DT_INT16},       {"i4", GRAPNEL_DT_INT32},
    {"i8", GRAPNEL_DT_INT64},     {"u1", GRAPNEL_DT_UINT8},       {"u2", GRAPNEL_DT_UINT16},
    {"u4", GRAPNEL_DT_UINT32},    {"u8", GRAPNEL_DT_UINT64},      {"i1", GRAPNEL_DT_QINT8},
    {"i2", GRAPNEL_DT_QINT16},    {"i4", GRAPNEL_DT_QINT32},      {"u1", GRAPNEL_DT_QUINT8},
    {"u2", GRAPNEL_DT_QUINT16},   {"f4", GRAPNEL_DT_BFLOAT16},
};

std::string_view NumPyCode(DType type) {
  const auto* found =
      std::ranges::find(kNumPyTypes, type, &std::pair<std::string_view, DType>::second);
  return found == std::end(kNumPyTypes) ? "" : found->first;
}

TensorPtr Converted(const Tensor& tensor, DType type) {
  TensorPtr result = Tensor::Allocate(type, tensor.shape(), tensor.stored);
  std::vector<double> numbers(result ? tensor.stored : 0);
  ReadFloats(tensor, 0, numbers);
  if (result) WriteFloats(numbers, 0, *result);
  return result;
}

// Lets minizip read `view`, or write `written`, as if it were a file.
struct MemoryFile {
  static MemoryFile& Of(voidpf stream) { return *static_cast<MemoryFile*>(stream); }

  zlib_filefunc64_def Functions() {
    return {[](voidpf self, const void*, int) { return self; },
            [](voidpf self, voidpf, void* out, uLong size) -> uLong {
              MemoryFile& file = Of(self);
              const size_t count = file.view.copy(static_cast<char*>(out), size, file.position);
              file.position += count;
              return count;
            },
            [](voidpf self, voidpf, const void* bytes, uLong size) {
              MemoryFile& file = Of(self);
              file.view =
                  file.written.replace(file.position, size, static_cast<const char*>(bytes), size);
              file.position += size;
              return size;
            },
            [](voidpf self, voidpf) -> ZPOS64_T { return Of(self).position; },
            [](voidpf self, voidpf, ZPOS64_T offset, int origin) -> long {
              MemoryFile& file = Of(self);
              if (origin == ZLIB_FILEFUNC_SEEK_CUR) offset += file.position;
              if (origin == ZLIB_FILEFUNC_SEEK_END) offset += file.view.size();
              if (offset > file.view.size()) return -1;
              file.position = offset;
              return 0;
            },
            [](voidpf, voidpf) { return 0; },
            [](voidpf, voidpf) { return 0; },
            this};
  }

  std::string_view view;
  std::string written;
  size_t position = 0;
};

// The header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
std::optional<std::string_view> HeaderField(std::string_view header, std::string_view key,
                                            std::string_view opening, char closing) {
  const std::string lead = Concat("'", key, "': ", opening);
  const size_t start = header.find(lead);
  if (start == std::string_view::npos) return std::nullopt;
  header.remove_prefix(start + lead.size());
  return header.substr(0, header.find(closing));
}

// NumPy saves a transposed array as it lies in memory, with the first axis running fastest.
std::string InRowMajorOrder(std::string_view data, const Dims& dims, size_t width) {
  std::string result;
  result.reserve(data.size());
  for (Dims place(dims.size()); result.size() < data.size();) {
    int64_t offset = 0;
    for (size_t axis = dims.size(); axis-- > 0;) offset = offset * dims[axis] + place[axis];
    result += data.substr(offset * width, width);
    for (size_t axis = dims.size(); axis-- > 0 && ++place[axis] == dims[axis];) place[axis] = 0;
  }
  return result;
}

// Memory is taken as the bytes arrive, since the size that the archive states may be a lie.
absl::StatusOr<std::string> Unpack(unzFile archive, int64_t max_bytes) {
  constexpr int kChunk = 1 << 16;
  if (unzOpenCurrentFile(archive) != UNZ_OK) return Error("it is damaged, or packed in a rare way");
  std::string bytes;
  int count = 1;
  while (count > 0 && std::ssize(bytes) <= max_bytes) {
    bytes.resize(bytes.size() + kChunk);
    count = unzReadCurrentFile(archive, &bytes[bytes.size() - kChunk], kChunk);
    bytes.resize(bytes.size() - kChunk + std::max(count, 0));
  }
  if (unzCloseCurrentFile(archive) != UNZ_OK || count != 0) return Error("it is damaged");
  return bytes;
}

// Before anything is unpacked. No array is read past its stated size.
absl::StatusOr<int64_t> StatedBytes(unzFile archive) {
  int64_t bytes = 0;
  for (int code = unzGoToFirstFile(archive); code != UNZ_END_OF_LIST_OF_FILE;
       code = unzGoToNextFile(archive)) {
    unz_file_info64 info;
    if (code != UNZ_OK ||
        unzGetCurrentFileInfo64(archive, &info, nullptr, 0, nullptr, 0, nullptr, 0) != UNZ_OK)
      return Error("the archive is damaged");
    if (std::cmp_greater(info.uncompressed_size, kMaxNpzBytes - bytes)) return Error(kPastNpzLimit);
    bytes += static_cast<int64_t>(info.uncompressed_size);
  }
  return bytes;
}

}  // namespace

absl::StatusOr<TensorPtr> DecodeNpy(std::string_view file, int64_t max_strings) {
  const size_t version = kNpyMagic.size();
  const size_t start = version + (file.size() > version && file[version] == 1 ? 4 : 6);
  uint32_t length = 0;
  if (!file.starts_with(kNpyMagic) || file.size() < start) return Error("it is no NumPy array");
  std::memcpy(&length, &file[version + 2], start - version - 2);
  const std::string_view header = file.substr(start, length);
  const auto type = HeaderField(header, "descr", "'", '\'');
  const auto order = HeaderField(header, "fortran_order", "", ',');
  const auto shape = HeaderField(header, "shape", "(", ')');
  if (header.size() < length || !type || type->size() < 2 || !order || !shape)
    return Error("its header is malformed, or its elements are records");
  Dims dims;
  for (const auto size : absl::StrSplit(ToAbsl(*shape), ',', absl::SkipWhitespace())) {
    if (!absl::SimpleAtoi(size, &dims.emplace_back())) return Error("its shape is malformed");
  }

  const std::string_view code = type->substr(1);
  const auto* known =
      std::ranges::find(kNumPyTypes, code, &std::pair<std::string_view, DType>::first);
  uint32_t width = known != std::end(kNumPyTypes) ? grapnel_dtype_size(known->second) : 0;
  const bool is_text = code.starts_with('S') && absl::SimpleAtoi(ToAbsl(code.substr(1)), &width);
  const bool is_supported = is_text ? width > 0 : known != std::end(kNumPyTypes);
  if (!is_supported || type->starts_with('>')) {
    return Error("its type ", Quoted(*type),
                 " is not supported; use little-endian numbers, or astype(\"S\") for strings");
  }
  std::string_view data = file.substr(start + length);
  if (data.size() % width != 0 || ElementCount(dims) != static_cast<int64_t>(data.size() / width))
    return Error("its size is not that of its shape");
  const std::string reordered = *order == "True" ? InRowMajorOrder(data, dims, width) : "";
  if (!reordered.empty()) data = reordered;
  if (!is_text) return Tensor::FromBytes(known->second, dims, data);
  if (std::cmp_greater(data.size() / width, max_strings))
    return Error(kPastNpzLimit, ", at ", kBytesOfString, " bytes more for each string");
  std::vector<std::string> strings;
  for (; !data.empty(); data.remove_prefix(width)) {
    const std::string_view padded = data.substr(0, width);
    strings.emplace_back(padded.substr(0, padded.find_last_not_of('\0') + 1));
  }
  return Tensor::FromStrings(dims, std::move(strings));
}

absl::StatusOr<std::string> EncodeNpy(TensorPtr tensor, int64_t max_bytes) {
  if (tensor->dtype == GRAPNEL_DT_BFLOAT16) tensor = Converted(*tensor, GRAPNEL_DT_FLOAT);
  const bool is_text = tensor && tensor->dtype == GRAPNEL_DT_STRING;
  size_t width = tensor && !is_text ? tensor->element_size() : 1;
  for (int64_t i = 0; is_text && i < tensor->stored; ++i)
    width = std::max(width, tensor->element(i).size());
  if (!tensor || std::cmp_greater(tensor->elements, max_bytes / static_cast<int64_t>(width)))
    return PastLimit("the results are larger than 2 GiB");
  std::string header =
      Concat("{'descr': '", is_text ? Concat("|S", width) : Concat("<", NumPyCode(tensor->dtype)),
             "', 'fortran_order': False, 'shape': (", absl::StrJoin(tensor->shape(), ", "),
             tensor->rank == 1 ? "," : "", "), }");
  // The data starts at a multiple of 64.
  const size_t start = kNpyMagic.size() + 4;
  header.resize((start + header.size()) / 64 * 64 + 63 - start, ' ');
  header += '\n';
  std::string file(kNpyMagic);
  file += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  file += header;
  if (!is_text) file += tensor->stored_bytes();
  for (int64_t i = is_text ? 0 : tensor->stored; i < tensor->elements; ++i)
    file.append(tensor->element(i)).append(width - tensor->element(i).size(), '\0');
  return file;
}

absl::StatusOr<NamedTensors> DecodeNpz(std::string_view bytes) {
  MemoryFile file = {bytes};
  zlib_filefunc64_def functions = file.Functions();
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen2_64("", &functions), unzClose);
  NamedTensors arrays;
  // What numpy.savez writes for no arrays, and minizip takes for no archive.
  if (bytes.size() == 22 && bytes.starts_with("PK\5\6")) return arrays;
  if (!archive) return Error("it is no .npz file, as numpy.savez writes them");
  ASSIGN_OR_RETURN(const int64_t stated, StatedBytes(archive.get()));
  int64_t spare_strings = (kMaxNpzBytes - stated) / kBytesOfString;
  for (int code = unzGoToFirstFile(archive.get()); code != UNZ_END_OF_LIST_OF_FILE;
       code = unzGoToNextFile(archive.get())) {
    unz_file_info64 info;
    std::string name(UINT16_MAX, '\0');
    if (code != UNZ_OK || unzGetCurrentFileInfo64(archive.get(), &info, name.data(), name.size(),
                                                  nullptr, 0, nullptr, 0) != UNZ_OK) {
      return Error("the archive is damaged");
    }
    name = name.substr(0, info.size_filename);
    if (name.ends_with(kNpyEnding)) name.resize(name.size() - kNpyEnding.size());
    const std::string place = "array " + Quoted(name);
    ASSIGN_OR_RETURN(const std::string npy, At(place, Unpack(archive.get(), stated)));
    ASSIGN_OR_RETURN(TensorPtr tensor, At(place, DecodeNpy(npy, spare_strings)));
    if (tensor->dtype == GRAPNEL_DT_STRING) spare_strings -= tensor->elements;
    arrays.push_back({name, std::move(tensor)});
  }
  return arrays;
}

absl::StatusOr<std::string> EncodeNpz(const NamedTensors& arrays) {
  MemoryFile file;
  zlib_filefunc64_def functions = file.Functions();
  const auto close = [](zipFile archive) { zipClose(archive, nullptr); };
  std::unique_ptr<void, decltype(close)> archive(
      zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &functions));
  // Always the same day, so that equal results are equal files.
  const zip_fileinfo info = {.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
  for (const auto& [name, tensor] : arrays) {
    ASSIGN_OR_RETURN(const std::string npy,
                     At(Quoted(name), EncodeNpy(tensor, kMaxNpzBytes - std::ssize(file.written))));
    const std::string entry = Concat(name, kNpyEnding);
    if (entry.size() > UINT16_MAX ||
        zipOpenNewFileInZip(archive.get(), entry.c_str(), &info, nullptr, 0, nullptr, 0, nullptr,
                            /*method=*/0, /*level=*/0) != ZIP_OK ||
        zipWriteInFileInZip(archive.get(), npy.data(), npy.size()) != ZIP_OK ||
        zipCloseFileInZip(archive.get()) != ZIP_OK) {
      return Error(Quoted(name), ": cannot add it to the archive");
    }
  }
  archive.reset();
  return std::move(file.written);
}

absl::StatusOr<NamedTensors> ReadNpz(const Path& path) {
  ASSIGN_OR_RETURN(const Bytes bytes, MapFile(path, kMaxNpzBytes));
  return At(path.string(), DecodeNpz(bytes.view));
}

TensorPtr FromNumPyType(const TensorPtr& array, DType type) {
  if (array->dtype == type) return array;
  if (NumPyCode(type).empty() || NumPyCode(type) != NumPyCode(array->dtype)) return nullptr;
  if (type == GRAPNEL_DT_BFLOAT16) return Converted(*array, type);
  return Tensor::View(type, array->shape(), array->stored, array->data, array);
}

}  // namespace grapnel::host
