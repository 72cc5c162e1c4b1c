// Given to Emscripten's linker. The engine sizes its pool by this, and so never asks for a thread that is not waiting.
addToLibrary({ emscripten_num_logical_cores: () => Module.threads });
