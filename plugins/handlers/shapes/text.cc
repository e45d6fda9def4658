// Ops on strings, and those that look them up or write them.
#include "families.h"
#include "shape_algebra.h"

namespace grapnel::shapes {
namespace {

/// Scalars are repeated, and all other inputs are alike.
void StringJoin(ShapeCall call) {
  Shape result;
  for (size_t slot = 0; slot < call.input_count(); ++slot) {
    const Shape part = call.input_shape(slot);
    if (part.rank() > 0) return call.SetOutput(0, part);
    if (!part.has_rank()) result = part;
  }
  call.SetOutput(0, result);
}

void StringSplit(ShapeCall call) { SetShapes(call, {{Dim(), 2}, {Dim()}, {2}}); }
void DecodeRaw(ShapeCall call) { call.SetOutput(0, WithAxis(call.input_shape(0), -1, Dim())); }
void DecodeCsv(ShapeCall call) {
  SetShapes(call, std::vector(call.output_count(), call.input_shape(0)));
}
void UnicodeEncode(ShapeCall call) { SetShapes(call, {{call.input_shape(1)[0] - 1}}); }

void UnicodeDecode(ShapeCall call) {
  SetShapes(call, {{call.input_shape(0).elements() + 1}, {Dim()}, {Dim()}});
}

/// Other tables may have vectors for keys or values.
void Lookup(ShapeCall call) {
  if (call.node().input(0).node().is("HashTable", "HashTableV2", "MutableHashTableV2")) {
    Like<1>(call);
  }
}

constexpr ShapeRule kTextRules[] = {
    {"AsString DecodeBase64 EncodeBase64 RegexFullMatch RegexReplace StaticRegexFullMatch "
     "StaticRegexReplace StringLength StringLower StringStrip StringToHashBucket "
     "StringToHashBucketFast StringToHashBucketStrong StringToNumber StringUpper UnicodeScript "
     "UnicodeTranscode",
     Like<0>},
    {"StringJoin", StringJoin},
    {"StringSplit StringSplitV2", StringSplit},
    {"DecodeRaw", DecodeRaw},
    {"DecodeCSV", DecodeCsv},
    {"UnicodeEncode", UnicodeEncode},
    {"UnicodeDecode UnicodeDecodeWithOffsets", UnicodeDecode},
    {"LookupTableFind LookupTableFindV2", Lookup},
    {"AudioSummaryV2 HashTableV2 HistogramSummary ImageSummary LookupTableSize LookupTableSizeV2 "
     "MergeSummary MutableHashTableV2 ReadFile ScalarSummary SerializeTensor ShardedFilename "
     "ShardedFilespec StringFormat",
     Like<kScalar>},
    {"MatchingFiles", Like<kVector>},
};

}  // namespace

constinit const ShapeFunctions kTextShapes = {
    "text_shapes", "Strings, lookup tables, files and summaries.", kTextRules};

}  // namespace grapnel::shapes
