#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/tokenizers/models/token_model.h"
#include "io/tokenizers/steps/added_tokens.h"

// The added and special tokens of a tokenizer, which Transformers gathers from up to four files.
namespace mezzo::tokenizers {

class JsonDocument;
class TokenizerFiles;

// Contents by role, as {"unk_token", "[UNK]"}.
using DefaultTokens = std::map<std::string_view, std::string_view>;

struct DeclaredTokens {
  struct Listed {
    AddedToken token;
    std::string origin;  // The file that gave it its id.
  };

  std::map<int32_t, Listed> listed;                       // By the id that they claim.
  std::vector<std::pair<std::string, AddedToken>> named;  // By role.
  std::optional<std::vector<AddedToken>> extra;           // Special tokens without a role.
  std::vector<AddedToken> extra_by_default;               // These count only without `extra`.
  std::set<std::string> described;  // The roles whose token a file gives as more than a string.

  // The content. Throws InputError if `config` leaves the role empty.
  const std::string& require(std::string_view role, const JsonDocument& config) const;
};

struct NumberedTokens {
  std::vector<AddedToken> added;
  std::map<std::string, AddedToken, std::less<>> named;  // By role.
  std::vector<int32_t> special;                          // Named and extra, in ascending order.

  std::optional<int32_t> find(std::string_view role) const;
  // Throws InputError if `config` leaves the role empty.
  const AddedToken& require(std::string_view role, const JsonDocument& config) const;
};

// `config` is tokenizer_config.json, and `pipeline` is tokenizer.json. `defaults` are those of a
// class with a standard form. Without one, the tokens that `pipeline` lists always count.
DeclaredTokens read_declared_tokens(const TokenizerFiles& files, const JsonDocument& config,
                                    const JsonDocument& pipeline, const DefaultTokens* defaults);

// A token that is also a piece has the piece's id. Others are numbered on from the vocabulary.
// Throws InputError if that is not the id which a file gives.
NumberedTokens number_tokens(const DeclaredTokens& declared, std::span<const Piece> pieces);

}  // namespace mezzo::tokenizers
