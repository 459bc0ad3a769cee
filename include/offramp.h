#pragma once

#include "offramp/offramp.h"
