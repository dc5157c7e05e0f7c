#pragma once

#include "mezzo/io/records.h"  // IWYU pragma: export
