#pragma once

#include <cstdint>
#include <deque>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace mezzo::io {

// A Python object as a pickle describes it. Objects may be shared, and may contain themselves.
struct Pickled {
  enum class Kind : std::uint8_t {
    none,
    integer,  // booleans too
    text,     // str and bytes
    tuple,
    list,
    dict,        // items are key, value, key, ...; OrderedDict too
    global,      // text is "module.name"
    call,        // text is the global, which is never run; items are its one tuple of arguments
    persistent,  // items are the one id of an object that lies outside the pickle
    other,       // floats, and integers beyond 64 bits
  };

  Kind kind = Kind::none;
  std::int64_t integer = 0;
  std::string text;
  std::vector<const Pickled*> items;
};

// One pickle of protocol 2 to 5, read as data: nothing is imported or called.
// Its size is bounded, and neither reading nor destroying it recurses.
class Pickle {
 public:
  using GlobalFilter = bool (*)(std::string_view name);

  // Leaves `input` just after the pickle. Damage, or a global that `is_allowed` rejects, is an
  // InputError that names `file`.
  Pickle(std::istream& input, std::string_view file, GlobalFilter is_allowed);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const Pickled& root() const { return *root_; }
  const std::deque<Pickled>& objects() const { return objects_; }

 private:
  std::deque<Pickled> objects_;
  const Pickled* root_;
};

}  // namespace mezzo::io
