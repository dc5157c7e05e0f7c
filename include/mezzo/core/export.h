#pragma once

// The libraries export what public headers declare in `namespace MEZZO_PUBLIC mezzo`, and no more.
#define MEZZO_PUBLIC [[gnu::visibility("default")]]

// For a class that a public header names and does not define.
#define MEZZO_PRIVATE [[gnu::visibility("hidden")]]
