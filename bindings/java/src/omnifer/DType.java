package omnifer;

/**
 * An element type. Those under a byte are packed as in ONNX, low bits first. {@code UNDEFINED}
 * stands where a model does not say, or for a type that is newer than this package.
 */
public enum DType {
  UNDEFINED(Raw.OMF_UNDEFINED),
  FLOAT32(Raw.OMF_FLOAT32),
  UINT8(Raw.OMF_UINT8),
  INT8(Raw.OMF_INT8),
  UINT16(Raw.OMF_UINT16),
  INT16(Raw.OMF_INT16),
  INT32(Raw.OMF_INT32),
  INT64(Raw.OMF_INT64),
  STRING(Raw.OMF_STRING),
  BOOL(Raw.OMF_BOOL),
  FLOAT16(Raw.OMF_FLOAT16),
  FLOAT64(Raw.OMF_FLOAT64),
  UINT32(Raw.OMF_UINT32),
  UINT64(Raw.OMF_UINT64),
  COMPLEX64(Raw.OMF_COMPLEX64),
  COMPLEX128(Raw.OMF_COMPLEX128),
  BFLOAT16(Raw.OMF_BFLOAT16),
  FLOAT8_E4M3FN(Raw.OMF_FLOAT8_E4M3FN),
  FLOAT8_E4M3FNUZ(Raw.OMF_FLOAT8_E4M3FNUZ),
  FLOAT8_E5M2(Raw.OMF_FLOAT8_E5M2),
  FLOAT8_E5M2FNUZ(Raw.OMF_FLOAT8_E5M2FNUZ),
  UINT4(Raw.OMF_UINT4),
  INT4(Raw.OMF_INT4),
  FLOAT4_E2M1FN(Raw.OMF_FLOAT4_E2M1FN),
  FLOAT8_E8M0FNU(Raw.OMF_FLOAT8_E8M0FNU),
  UINT2(Raw.OMF_UINT2),
  INT2(Raw.OMF_INT2),
  FLOAT6_E2M3FN(Raw.OMF_FLOAT6_E2M3FN),
  FLOAT6_E3M2FN(Raw.OMF_FLOAT6_E3M2FN);

  private static final DType[] ALL = values();

  private final int number;

  DType(int number) {
    this.number = number;
  }

  /** Returns the type with this number in ONNX. */
  public static DType of(int number) {
    for (DType dtype : ALL) {
      if (dtype.number == number) {
        return dtype;
      }
    }
    return UNDEFINED;
  }

  /** Returns its number in ONNX and in the C API. */
  public int number() {
    return number;
  }

  /** Returns the bits that one element takes; 0 for strings. */
  public int bits() {
    return Raw.omf_dtype_bits(number);
  }

  /** Returns its name as NumPy and ml_dtypes spell it, such as "float32". */
  @Override
  public String toString() {
    return Raw.omf_dtype_name(number);
  }
}
