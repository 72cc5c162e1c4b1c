// Runs one of the examples: ./dev build csharp, then dotnet run --project examples/csharp ARGUMENTS
switch (args)
{
    case ["classify", var model, var image]:
        Classify.Run(model, image);
        return 0;
    case ["search", var model, var vocabulary, var query]:
        await Search.RunAsync(model, vocabulary, query);
        return 0;
    default:
        Console.Error.WriteLine("arguments: classify MODEL.onnx PIXELS.txt | search MODEL.onnx VOCAB.txt QUERY");
        return 2;
}
