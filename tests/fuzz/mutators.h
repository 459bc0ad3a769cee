#pragma once

#include <string>

#include "fuzz/choices.h"

// libFuzzer's own mutations mostly break a file's framing, and so stop in its parser. These keep the framing.

namespace offramp::fuzz {

/// Changes, drops, repeats or adds one field, at any depth.
void mutate_protobuf(std::string& message, Choices& choices);
/// Overwrites one aligned number, so that no offset moves.
void mutate_flatbuffer(std::string& file, Choices& choices);
/// Replaces one number.
void mutate_text(std::string& text, Choices& choices);

}  // namespace offramp::fuzz
