#pragma once

#include "json.h"

namespace offramp::cli {

/// One line of ASCII, for a viewer to show: strings are made `printable`, and have no `<` that could end a script.
std::string printable_json(Json value);

}  // namespace offramp::cli
