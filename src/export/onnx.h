#pragma once

#include <string>

#include "program/program.h"

namespace offramp {

/// The bytes of a standard ONNX model, of opset 21, with the program's inputs and outputs. Each op is written so that
/// importing it gives that op again, wherever ONNX can say it, and its main node has the name of its first source.
/// The program has static shapes, constant parameters, and only ops that a delegate can be given. Throws `unsupported`,
/// with the node and the cause, for any other, and for what has no short form in ONNX.
std::string to_onnx(const Program& program);

}  // namespace offramp
