#include "io/files/model_source.h"

#include "io/files/hub/settings.h"
#include "io/files/mock_hub.h"

namespace mezzo::io {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using test::fails_with;
using test::kModel;
using testing::IsEmpty;

using Source = test::MockHub;
using Settings = test::MockHub;

TEST_F(Source, FindsFilesInAFolder) {
  const fs::path config = home.write("my model/config.json", "{}");
  const ModelSource source(config.parent_path());
  EXPECT_EQ(source.require("config.json"), config);
  EXPECT_EQ(source.find("vocab.txt"), std::nullopt);
  EXPECT_THAT([&] { source.require("vocab.txt"); }, fails_with("my model", "vocab.txt"));
  EXPECT_THAT([&] { source.find("../secret"); }, fails_with("../secret"));
  EXPECT_THAT([&] { source.find(config.string()); }, fails_with(config.string()));

  fs::create_symlink("gone", config.parent_path() / "broken");
  EXPECT_NE(source.find("broken"), std::nullopt);
  EXPECT_THAT(server.take_requests(), IsEmpty());
}

TEST_F(Source, RejectsAMissingPathWithoutTheNetwork) {
  for (const char* name : {"./absent", "../absent", "/absent", "absent/", "absent/b/c", "~/absent",
                           "my model", "a--b", ".absent", "absent?x=1"}) {
    EXPECT_THAT([&] { ModelSource(name).find("config.json"); }, fails_with(name, "No such file"));
  }
  const fs::path file = home.write("model.safetensors", "");
  EXPECT_THAT([&] { return ModelSource(file); }, fails_with(file.string(), "pass the folder"));
  EXPECT_THAT([] { return ModelSource(""); }, fails_with("empty"));
  EXPECT_THAT(server.take_requests(), IsEmpty());
}

TEST_F(Source, AMistypedNameIsNeitherAFolderNorAModel) {
  const auto opening = [] { ModelSource("otu").find("config.json"); };
  EXPECT_THAT(opening, fails_with("otu is neither a folder nor", "HF_TOKEN"));
  alter = [](const test::Request&, test::Reply& reply) { reply = {404}; };
  EXPECT_THAT(opening, fails_with("otu is neither a folder nor"));
  environment.set("HF_HUB_OFFLINE", "1");
  EXPECT_THAT(opening, fails_with("otu is neither a folder nor", "HF_HUB_OFFLINE"));
  EXPECT_THAT(test::files_below(home.path()), IsEmpty());
}

TEST_F(Source, AllOfOneModelShareItsCommit) {
  const ModelSource source(kModel);
  source.require("config.json");
  head = test::kSecondCommit;
  EXPECT_EQ(test::read_file(ModelSource(kModel).require("weights")), "old");
  EXPECT_THAT([&] { source.require("vocab.txt"); }, fails_with(kModel, "has no vocab.txt"));
}

TEST_F(Source, OfflineUsesACacheThatPythonFilled) {
  const std::string root = ".cache/huggingface/hub/models--acme--tiny/";
  home.write(root + "refs/main", head);
  home.write(root + ".no_exist/" + head + "/vocab.txt", "");
  const fs::path config = home.write(root + "snapshots/" + head + "/config.json", "{}");
  environment.set("HF_HUB_OFFLINE", "True");

  const ModelSource source(kModel);
  EXPECT_EQ(source.require("config.json"), config);
  EXPECT_EQ(source.find("vocab.txt"), std::nullopt);
  EXPECT_EQ(messages.text(), "");
  EXPECT_THAT([&] { source.require("weights"); }, fails_with("the cache has no weights"));
  EXPECT_EQ(source.find("spiece.model"), std::nullopt);
  EXPECT_THAT([&] { source.find("modules.json"); }, fails_with(config.parent_path().string()));

  home.write(root + "trees/" + head + ".json", R"({"files": {"mezzo.json": {"size": 2}}})");
  EXPECT_EQ(source.find("modules.json"), std::nullopt);
  EXPECT_THAT([&] { source.find("mezzo.json"); }, fails_with("the cache has no mezzo.json"));
  EXPECT_THAT(server.take_requests(), IsEmpty());
}

TEST_F(Source, TakesTheRevisionCacheAndTokenThatWereChosen) {
  commits["refs%2Fpr%2F1"] = commits[test::kSecondCommit];
  alter = [](const test::Request&, test::Reply& reply) {
    reply.headers["X-Repo-Commit"] = test::kSecondCommit;
  };
  const fs::path chosen = home.path() / "chosen";
  for (const char* revision : {"refs/pr/1", test::kSecondCommit}) {
    set_hub_options({chosen, revision, "secret"});
    EXPECT_EQ(test::read_file(ModelSource(kModel).require("weights")), "new");
  }
  set_hub_options({});
  EXPECT_EQ(test::read_file(chosen / "models--acme--tiny/refs/refs/pr/1"), test::kSecondCommit);
  EXPECT_FALSE(fs::exists(cache));
  EXPECT_THAT(server.take_requests(),
              testing::Each(testing::Field(&test::Request::authorization, "Bearer secret")));
  EXPECT_THAT([] { set_hub_options({.revision = "../main"}); }, fails_with("../main"));
}

TEST_F(Settings, TheMoreSpecificCacheVariableWins) {
  EXPECT_EQ(HubSettings::from_environment().cache, cache);
  environment.set("XDG_CACHE_HOME", "/xdg");
  EXPECT_EQ(HubSettings::from_environment().cache, "/xdg/huggingface/hub");
  environment.set("HF_HOME", "~/hf");
  EXPECT_EQ(HubSettings::from_environment().cache, home.path() / "hf/hub");
  environment.set("HF_HUB_CACHE", "/hub");
  EXPECT_EQ(HubSettings::from_environment().cache, "/hub");
}

TEST_F(Settings, TheTokenComesFromTheVariableOrTheFile) {
  EXPECT_EQ(HubSettings::from_environment().token, "");
  home.write(".cache/huggingface/token", "from-file\r\n");
  EXPECT_EQ(HubSettings::from_environment().token, "from-file");
  environment.set("HF_TOKEN", "from-variable");
  EXPECT_EQ(HubSettings::from_environment().token, "from-variable");
  environment.set("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1");
  EXPECT_EQ(HubSettings::from_environment().token, "");
}

TEST_F(Settings, ReadsTheNetworkVariables) {
  environment.set("HF_ENDPOINT", server.url() + "/");
  environment.set("HF_HUB_OFFLINE", "0");
  environment.set("HF_HUB_DOWNLOAD_TIMEOUT", "300");
  environment.set("HF_HUB_ETAG_TIMEOUT", "99999999999");
  environment.set("SSL_CERT_FILE", "/certificates.pem");
  const HubSettings settings = HubSettings::from_environment();
  EXPECT_EQ(settings.endpoint, server.url());
  EXPECT_EQ(settings.download_timeout, 300s);
  EXPECT_EQ(settings.ca_bundle, "/certificates.pem");
  EXPECT_EQ(test::read_file(ModelSource(kModel).require("weights")), "old");

  environment.set("HF_HUB_ETAG_TIMEOUT", "soon");
  EXPECT_THAT([] { HubSettings::from_environment(); }, fails_with("HF_HUB_ETAG_TIMEOUT", "soon"));
  environment.set("HF_ENDPOINT", "no-scheme");
  EXPECT_THAT([] { HubSettings::from_environment(); }, fails_with("HF_ENDPOINT", "no-scheme"));
}

}  // namespace
}  // namespace mezzo::io
