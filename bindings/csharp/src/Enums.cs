// The C API's enumerations, in C#'s spelling.
using System.Diagnostics.CodeAnalysis;

namespace Omnifer;

/// <summary>Element types, numbered as in ONNX. Those under a byte are packed, low bits first.</summary>
[SuppressMessage("Naming", "CA1720", Justification = "The members do name types.")]
public enum DType
{
    /// <summary>No type.</summary>
    Undefined = omf_dtype.OMF_UNDEFINED,
    /// <summary><see cref="float"/>.</summary>
    Float32 = omf_dtype.OMF_FLOAT32,
    /// <summary><see cref="byte"/>.</summary>
    UInt8 = omf_dtype.OMF_UINT8,
    /// <summary><see cref="sbyte"/>.</summary>
    Int8 = omf_dtype.OMF_INT8,
    /// <summary><see cref="ushort"/>.</summary>
    UInt16 = omf_dtype.OMF_UINT16,
    /// <summary><see cref="short"/>.</summary>
    Int16 = omf_dtype.OMF_INT16,
    /// <summary><see cref="int"/>.</summary>
    Int32 = omf_dtype.OMF_INT32,
    /// <summary><see cref="long"/>.</summary>
    Int64 = omf_dtype.OMF_INT64,
    /// <summary><see cref="string"/>.</summary>
    String = omf_dtype.OMF_STRING,
    /// <summary><see cref="bool"/>.</summary>
    Bool = omf_dtype.OMF_BOOL,
    /// <summary><see cref="Half"/>.</summary>
    Float16 = omf_dtype.OMF_FLOAT16,
    /// <summary><see cref="double"/>.</summary>
    Float64 = omf_dtype.OMF_FLOAT64,
    /// <summary><see cref="uint"/>.</summary>
    UInt32 = omf_dtype.OMF_UINT32,
    /// <summary><see cref="ulong"/>.</summary>
    UInt64 = omf_dtype.OMF_UINT64,
    /// <summary>Two float32: the real part, then the imaginary one.</summary>
    Complex64 = omf_dtype.OMF_COMPLEX64,
    /// <summary><see cref="System.Numerics.Complex"/>.</summary>
    Complex128 = omf_dtype.OMF_COMPLEX128,
    /// <summary>The upper half of a float32.</summary>
    BFloat16 = omf_dtype.OMF_BFLOAT16,
    /// <summary>Four bits of exponent and three of mantissa, with no infinity.</summary>
    Float8E4M3FN = omf_dtype.OMF_FLOAT8_E4M3FN,
    /// <summary>Four bits of exponent and three of mantissa, with no infinity or negative zero.</summary>
    Float8E4M3FNUZ = omf_dtype.OMF_FLOAT8_E4M3FNUZ,
    /// <summary>Five bits of exponent and two of mantissa.</summary>
    Float8E5M2 = omf_dtype.OMF_FLOAT8_E5M2,
    /// <summary>Five bits of exponent and two of mantissa, with no infinity or negative zero.</summary>
    Float8E5M2FNUZ = omf_dtype.OMF_FLOAT8_E5M2FNUZ,
    /// <summary>0 to 15.</summary>
    UInt4 = omf_dtype.OMF_UINT4,
    /// <summary>-8 to 7.</summary>
    Int4 = omf_dtype.OMF_INT4,
    /// <summary>Two bits of exponent and one of mantissa.</summary>
    Float4E2M1FN = omf_dtype.OMF_FLOAT4_E2M1FN,
    /// <summary>A power of two.</summary>
    Float8E8M0FNU = omf_dtype.OMF_FLOAT8_E8M0FNU,
    /// <summary>0 to 3.</summary>
    UInt2 = omf_dtype.OMF_UINT2,
    /// <summary>-2 to 1.</summary>
    Int2 = omf_dtype.OMF_INT2,
    /// <summary>Two bits of exponent and three of mantissa.</summary>
    Float6E2M3FN = omf_dtype.OMF_FLOAT6_E2M3FN,
    /// <summary>Three bits of exponent and two of mantissa.</summary>
    Float6E3M2FN = omf_dtype.OMF_FLOAT6_E3M2FN,
}

/// <summary>What went wrong.</summary>
public enum ErrorCode
{
    /// <summary>A wrong option, input name, type, shape or value.</summary>
    InvalidArgument = omf_code.OMF_INVALID_ARGUMENT,
    /// <summary>A file is missing or cannot be read.</summary>
    NotFound = omf_code.OMF_NOT_FOUND,
    /// <summary>The file is not a well-formed ONNX model.</summary>
    InvalidModel = omf_code.OMF_INVALID_MODEL,
    /// <summary>The model needs an operator or a type that this build lacks.</summary>
    Unsupported = omf_code.OMF_UNSUPPORTED,
    /// <summary>A GPU cannot be used, or failed.</summary>
    DeviceError = omf_code.OMF_DEVICE_ERROR,
    /// <summary>An allocation failed or would pass the memory limit.</summary>
    OutOfMemory = omf_code.OMF_OUT_OF_MEMORY,
    /// <summary>The run was cancelled. A token does that with an <see cref="OperationCanceledException"/>.</summary>
    Cancelled = omf_code.OMF_CANCELLED,
    /// <summary>The run outlasted its timeout.</summary>
    TimedOut = omf_code.OMF_TIMED_OUT,
    /// <summary>A fault in Omnifer.</summary>
    Internal = omf_code.OMF_INTERNAL,
}

/// <summary>What a value holds.</summary>
public enum ValueKind
{
    /// <summary>An empty optional, which is null in C#.</summary>
    None = omf_kind.OMF_NONE,
    /// <summary>A <see cref="Omnifer.Tensor"/>.</summary>
    Tensor = omf_kind.OMF_TENSOR,
    /// <summary>A <see cref="Omnifer.Sequence"/>.</summary>
    Sequence = omf_kind.OMF_SEQUENCE,
    /// <summary>A <see cref="Omnifer.Map"/>.</summary>
    Map = omf_kind.OMF_MAP,
}

/// <summary>How much a message matters.</summary>
public enum LogLevel
{
    /// <summary>Also each optimised graph.</summary>
    Debug = omf_log_level.OMF_LOG_DEBUG,
    /// <summary>What Omnifer chooses and loads.</summary>
    Info = omf_log_level.OMF_LOG_INFO,
    /// <summary>What may need attention. This is the default.</summary>
    Warning = omf_log_level.OMF_LOG_WARNING,
    /// <summary>Failures that no call can report.</summary>
    Error = omf_log_level.OMF_LOG_ERROR,
    /// <summary>Nothing.</summary>
    Off = omf_log_level.OMF_LOG_OFF,
}
