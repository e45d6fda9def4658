/* The words that the rest of the ABI is written in, and the rules that hold for all of it.
 *
 * - A struct that opens with `size` holds its own sizeof there and only ever grows at the end.
 *   Each side reads and writes only what both sizes cover; an absent field is zero or unknown.
 * - Whatever the host returns is borrowed and stays valid until the callback that got it returns.
 * - Whatever a plugin passes is copied before the call returns. Descriptors are the exception:
 *   they must live as long as the library.
 * - A bad handle or index never crashes the host. The call returns zeros and the callback fails
 *   when it returns.
 * - A function that takes `out` and `capacity` returns the length of the whole list, and fills
 *   `out` only if all of it fits.
 * - Only the thread that was called back may call the host.
 */
#ifndef GRAPNEL_C_BASE_H_
#define GRAPNEL_C_BASE_H_

#include <stddef.h>
#include <stdint.h>

#define GRAPNEL_ABI(major, minor) ((uint32_t)(((major) << 16) | (minor)))
/* The version that these headers describe. */
#define GRAPNEL_ABI_CURRENT GRAPNEL_ABI(1, 1)

/* One callback's connection to the host. */
typedef struct grapnel_session grapnel_session;

/* Bytes, without a terminator. */
typedef struct grapnel_string {
  const char* data;
  size_t size;
} grapnel_string;

/* The main graph or the body of a function. 0 is no graph. */
typedef uint32_t grapnel_graph;

/* 0 is no node. The high half is its graph; the low half is a dense index, fit for arrays. */
typedef uint64_t grapnel_node;

/* One output of a node: a tensor of the graph. */
typedef struct grapnel_output {
  grapnel_node node;
  int32_t port;
} grapnel_output;

/* A number of TensorFlow's DataType. Adding GRAPNEL_DT_REF gives the reference to that type. */
typedef int32_t grapnel_dtype;
enum {
  GRAPNEL_DT_INVALID = 0,
  GRAPNEL_DT_FLOAT = 1,
  GRAPNEL_DT_DOUBLE = 2,
  GRAPNEL_DT_INT32 = 3,
  GRAPNEL_DT_UINT8 = 4,
  GRAPNEL_DT_INT16 = 5,
  GRAPNEL_DT_INT8 = 6,
  GRAPNEL_DT_STRING = 7,
  GRAPNEL_DT_COMPLEX64 = 8,
  GRAPNEL_DT_INT64 = 9,
  GRAPNEL_DT_BOOL = 10,
  GRAPNEL_DT_QINT8 = 11,
  GRAPNEL_DT_QUINT8 = 12,
  GRAPNEL_DT_QINT32 = 13,
  GRAPNEL_DT_BFLOAT16 = 14,
  GRAPNEL_DT_QINT16 = 15,
  GRAPNEL_DT_QUINT16 = 16,
  GRAPNEL_DT_UINT16 = 17,
  GRAPNEL_DT_COMPLEX128 = 18,
  GRAPNEL_DT_HALF = 19,
  GRAPNEL_DT_RESOURCE = 20,
  GRAPNEL_DT_VARIANT = 21,
  GRAPNEL_DT_UINT32 = 22,
  GRAPNEL_DT_UINT64 = 23,
  GRAPNEL_DT_REF = 100
};

/* The bytes that one element takes, or 0 for a type whose elements are not plain numbers. */
static inline size_t grapnel_dtype_size(grapnel_dtype dtype) {
  static const unsigned char kSizes[] = {0, 4, 8, 4, 1, 2, 1,  0, 8, 8, 1, 1,
                                         1, 4, 2, 2, 2, 2, 16, 2, 0, 0, 4, 8};
  const int32_t base = dtype % GRAPNEL_DT_REF;
  return base >= 0 && base <= GRAPNEL_DT_UINT64 ? kSizes[base] : 0;
}

#endif /* GRAPNEL_C_BASE_H_ */
