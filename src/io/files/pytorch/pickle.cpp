// A pickle is a program for a stack machine. Python's pickletools module documents the opcodes.
#include "io/files/pytorch/pickle.h"

#include <charconv>
#include <cstddef>
#include <format>
#include <istream>
#include <map>
#include <utility>

#include "base/fail.h"
#include "io/files/damage.h"
#include "io/limits.h"

namespace mezzo::io {
namespace {

using Kind = Pickled::Kind;

constexpr std::size_t kMaxLineBytes = 256;

enum class Opcode : std::uint8_t {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  binbytes = 'B',
  short_binbytes = 'C',
  binfloat = 'G',
  decimal_int = 'I',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  none = 'N',
  binpersid = 'Q',
  reduce = 'R',
  binstring = 'T',
  short_binstring = 'U',
  binunicode = 'X',
  empty_list = ']',
  append = 'a',
  build = 'b',
  global = 'c',
  appends = 'e',
  binget = 'h',
  long_binget = 'j',
  binput = 'q',
  long_binput = 'r',
  setitem = 's',
  tuple = 't',
  setitems = 'u',
  empty_dict = '}',
  proto = 0x80,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  newtrue = 0x88,
  newfalse = 0x89,
  long1 = 0x8a,
  short_binunicode = 0x8c,
  empty_set = 0x8f,
  additems = 0x90,
  stack_global = 0x93,
  memoize = 0x94,
  frame = 0x95,
};

std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    value |= std::uint64_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  }
  return value;
}

class Machine {
 public:
  Machine(std::istream& input, std::string_view file, Pickle::GlobalFilter is_allowed,
          std::deque<Pickled>& objects)
      : input_(input), file_(file), is_allowed_(is_allowed), objects_(objects) {}

  const Pickled* run() {
    while (true) {
      spend_steps(1);
      const auto opcode = static_cast<Opcode>(read_unsigned(1));
      if (opcode == Opcode::stop) return &top();
      if (!load_scalar(opcode) && !load_container(opcode) && !load_reference(opcode)) {
        damaged(std::format("has the opcode {:#04x}, which no state dict uses",
                            static_cast<int>(opcode)));
      }
    }
  }

 private:
  // Each of these three returns whether the opcode is one of its own.
  bool load_scalar(Opcode opcode) {
    switch (opcode) {
      case Opcode::proto:
        read(1);
        break;
      case Opcode::frame:
        read(8);
        break;
      case Opcode::none:
        push(Kind::none);
        break;
      case Opcode::newfalse:
        push(Kind::integer);
        break;
      case Opcode::newtrue:
        push(Kind::integer).integer = 1;
        break;
      case Opcode::binint1:
        push_integer(read(1) + '\0');
        break;
      case Opcode::binint2:
        push_integer(read(2) + '\0');
        break;
      case Opcode::binint:
        push_integer(read(4));
        break;
      case Opcode::long1:
        push_integer(read(read_unsigned(1)));
        break;
      case Opcode::decimal_int:
        push_decimal(read_line());
        break;
      case Opcode::binfloat:
        push(Kind::other).text = read(8);
        break;
      case Opcode::short_binbytes:
      case Opcode::short_binstring:
      case Opcode::short_binunicode:
        push(Kind::text).text = read(read_unsigned(1));
        break;
      case Opcode::binbytes:
      case Opcode::binstring:
      case Opcode::binunicode:
        push(Kind::text).text = read(read_unsigned(4));
        break;
      default:
        return false;
    }
    return true;
  }

  bool load_container(Opcode opcode) {
    switch (opcode) {
      case Opcode::mark:
        marks_.push_back(stack_.size());
        break;
      case Opcode::empty_tuple:
        push(Kind::tuple);
        break;
      case Opcode::tuple1:
        wrap(Kind::tuple, pop(1));
        break;
      case Opcode::tuple2:
        wrap(Kind::tuple, pop(2));
        break;
      case Opcode::tuple3:
        wrap(Kind::tuple, pop(3));
        break;
      case Opcode::tuple:
        wrap(Kind::tuple, pop_to_mark());
        break;
      case Opcode::empty_list:
      case Opcode::empty_set:
        push(Kind::list);
        break;
      case Opcode::append:
        extend(Kind::list, pop(1));
        break;
      case Opcode::appends:
      case Opcode::additems:
        extend(Kind::list, pop_to_mark());
        break;
      case Opcode::empty_dict:
        push(Kind::dict);
        break;
      case Opcode::setitem:
        extend(Kind::dict, pop(2));
        break;
      case Opcode::setitems:
        extend(Kind::dict, pop_to_mark());
        break;
      case Opcode::build:
        drop_attributes();
        break;
      default:
        return false;
    }
    return true;
  }

  bool load_reference(Opcode opcode) {
    switch (opcode) {
      case Opcode::binput:
        remember(read_unsigned(1));
        break;
      case Opcode::long_binput:
        remember(read_unsigned(4));
        break;
      case Opcode::memoize:
        remember(memo_.size());
        break;
      case Opcode::binget:
        recall(read_unsigned(1));
        break;
      case Opcode::long_binget:
        recall(read_unsigned(4));
        break;
      case Opcode::binpersid:
        wrap(Kind::persistent, pop(1));
        break;
      case Opcode::reduce:
        push_call(pop(2));
        break;
      case Opcode::global: {
        const std::string module = read_line();
        push_global(module, read_line());
        break;
      }
      case Opcode::stack_global: {
        const Items names = pop(2);
        push_global(names[0]->text, names[1]->text);
        break;
      }
      default:
        return false;
    }
    return true;
  }

  using Items = std::vector<const Pickled*>;

  [[noreturn]] void damaged(std::string_view reason) const {
    fail_damaged(file_, std::format("its pickle {}", reason));
  }

  void spend_steps(std::uint64_t count) {
    steps_ += count;
    limits::kPickleSteps.check(steps_, file_);
  }

  std::string read(std::uint64_t count) {
    bytes_ += count;
    limits::kPickleBytes.check(bytes_, file_);
    std::string bytes(count, '\0');
    if (!input_.read(bytes.data(), static_cast<std::streamsize>(count))) damaged("is cut short");
    return bytes;
  }

  std::uint64_t read_unsigned(std::uint64_t count) { return little_endian(read(count)); }

  std::string read_line() {
    std::string line;
    while (line.size() < kMaxLineBytes) {
      const char next = read(1).front();
      if (next == '\n') return line;
      line += next;
    }
    damaged("has a name that does not end");
  }

  Pickled& push(Kind kind) {
    stack_.push_back(&objects_.emplace_back(Pickled{.kind = kind}));
    return *stack_.back();
  }

  // What lies below the last mark is out of reach.
  void require_depth(std::size_t count) const {
    const std::size_t floor = marks_.empty() ? 0 : marks_.back();
    if (stack_.size() - floor < count) damaged("uses an object that it has not made");
  }

  Pickled& top() const {
    require_depth(1);
    return *stack_.back();
  }

  Items pop(std::size_t count) {
    require_depth(count);
    Items items(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Items pop_to_mark() {
    if (marks_.empty()) damaged("ends a sequence that it has not begun");
    Items items = pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return items;
  }

  void wrap(Kind kind, Items items) { push(kind).items = std::move(items); }

  void extend(Kind kind, const Items& items) {
    Pickled& target = top();
    if (target.kind != kind || (kind == Kind::dict && items.size() % 2 != 0)) {
      damaged("adds items to an object that cannot hold them");
    }
    target.items.insert(target.items.end(), items.begin(), items.end());
  }

  // A state dict's only attribute is _metadata, the versions of its modules.
  void drop_attributes() {
    pop(1);
    if (top().kind != Kind::dict) damaged("sets attributes of an object that has none");
  }

  // Two's complement, little-endian.
  void push_integer(std::string bytes) {
    if (bytes.size() > sizeof(std::int64_t)) {
      push(Kind::other);
      return;
    }
    const bool negative = !bytes.empty() && static_cast<signed char>(bytes.back()) < 0;
    bytes.resize(sizeof(std::int64_t), negative ? '\xff' : '\0');
    push(Kind::integer).integer = static_cast<std::int64_t>(little_endian(bytes));
  }

  // How Python 2 writes an int beyond 32 bits.
  void push_decimal(const std::string& digits) {
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, push(Kind::integer).integer);
    if (error != std::errc() || stop != end) damaged("has a malformed integer");
  }

  void remember(std::uint64_t key) { memo_[key] = &top(); }

  void recall(std::uint64_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) damaged("uses an object that it has not made");
    stack_.push_back(found->second);
  }

  void push_global(const std::string& module, const std::string& name) {
    std::string global = module + '.' + name;
    if (!is_allowed_(global)) {
      fail(
          "{} refers to the Python object {}, but Mezzo reads plain tensors only and runs no code "
          "from a checkpoint. If you trust the file, load it in Python and save the weights "
          "alone, with save_pretrained or torch.save(model.state_dict(), path)",
          file_, printable(global));
    }
    push(Kind::global).text = std::move(global);
  }

  void push_call(const Items& parts) {
    const Pickled& function = *parts[0];
    const Pickled& arguments = *parts[1];
    if (function.kind != Kind::global || arguments.kind != Kind::tuple) {
      damaged("has a malformed call");
    }
    if (function.text != "collections.OrderedDict") {
      wrap(Kind::call, {&arguments});
      top().text = function.text;
      return;
    }
    // Python 3 sets the items afterwards. Python 2 passes a list of pairs.
    push(Kind::dict);
    if (arguments.items.empty()) return;
    const Items& pairs = arguments.items.front()->items;
    spend_steps(pairs.size());
    for (const Pickled* pair : pairs) {
      if (pair->items.size() != 2) damaged("has a malformed OrderedDict");
      extend(Kind::dict, pair->items);
    }
  }

  std::istream& input_;
  std::string_view file_;
  Pickle::GlobalFilter is_allowed_;
  std::deque<Pickled>& objects_;
  std::vector<Pickled*> stack_;
  std::vector<std::size_t> marks_;  // heights of the stack
  std::map<std::uint64_t, Pickled*> memo_;
  std::uint64_t steps_ = 0;
  std::uint64_t bytes_ = 0;
};

}  // namespace

Pickle::Pickle(std::istream& input, std::string_view file, GlobalFilter is_allowed)
    : root_(Machine(input, file, is_allowed, objects_).run()) {}

}  // namespace mezzo::io
