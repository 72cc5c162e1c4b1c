// The one exception of the engine.
namespace Omnifer;

/// <summary>A failure that Omnifer reports. A custom operator may throw one to choose its run's code.</summary>
/// <param name="code">The kind of failure.</param>
/// <param name="message">Where, what, and what to do.</param>
public sealed class OmniferException(ErrorCode code, string message) : Exception(message)
{
    /// <summary>The kind of failure.</summary>
    public ErrorCode Code { get; } = code;
}
