#include <algorithm>
#include <atomic>
#include <csignal>
#include <future>
#include <stdexcept>

#include "io/files/hub/repository.h"
#include "io/files/mock_hub.h"
#include "io/files/weight_files.h"

namespace mezzo::io {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using test::fails_with;
using test::files_below;
using test::kFirstCommit;
using test::kModel;
using test::kSecondCommit;
using test::Reply;
using test::Request;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

class Hub : public test::MockHub {
 public:
  static HubRepository open(const std::string& id = kModel) {
    HubSettings settings = HubSettings::from_environment();
    settings.retry_pause = 0ms;
    return {id, settings};
  }

  static std::string content(HubRepository& repository, std::string_view filename) {
    const std::optional<fs::path> path = repository.find(filename);
    return path ? test::read_file(*path) : "absent";
  }

  // Through a new repository, as in a new run.
  static std::string weights(const std::string& id = kModel) {
    HubRepository repository = open(id);
    return content(repository, "weights");
  }

  void always_reply(const Reply& fixed) {
    alter = [fixed](const Request&, Reply& reply) { reply = fixed; };
  }

  void alter_downloads(const std::function<void(Reply&)>& change) {
    alter = [change](const Request& request, Reply& reply) {
      if (request.method == "GET") change(reply);
    };
  }

  // Since the last call.
  std::ptrdiff_t downloads() {
    return std::ranges::count(server.take_requests(), "GET", &Request::method);
  }
};

TEST_F(Hub, FillsTheCacheAsHuggingFaceHubDoes) {
  HubRepository repository = open();
  const fs::path snapshot = folder / "snapshots" / head;
  EXPECT_EQ(repository.find("weights"), snapshot / "weights");
  EXPECT_EQ(content(repository, "sub/file"), "nested");
  EXPECT_EQ(content(repository, "vocab.txt"), "absent");

  EXPECT_THAT(files_below(folder),
              ElementsAre(".no_exist/" + head + "/vocab.txt", "blobs/etag-nested", "blobs/etag-old",
                          "refs/main", "snapshots/" + head + "/sub/file",
                          "snapshots/" + head + "/weights"));
  EXPECT_EQ(test::read_file(folder / "refs/main"), head);
  EXPECT_EQ(fs::read_symlink(snapshot / "weights"), "../../blobs/etag-old");
  EXPECT_THAT(messages.text(), HasSubstr("downloading weights of acme/tiny (3 B)"));
}

TEST_F(Hub, ACutDownloadGoesOnFromWhereItStopped) {
  for (const bool knows_ranges : {true, false}) {
    fs::remove_all(cache);
    server.take_requests();
    alter = [=](const Request& request, Reply& reply) {
      if (request.method != "GET") return;
      if (request.range.empty()) {
        reply.headers["Content-Length"] = "3";
        reply.body = "ol";
      } else if (knows_ranges) {
        reply.status = 206;
        reply.headers["Content-Range"] = "bytes 2-2/3";
        reply.body = "d";
      }
    };
    EXPECT_EQ(weights(), "old");
    EXPECT_EQ(server.take_requests().back().range, "bytes=2-");
  }
}

TEST_F(Hub, ChecksTheHashThatAnETagIs) {
  // From sha256sum and git hash-object.
  for (const char* etag : {"cba06b5736faf67e54b07b561eae94395e774c517a7d910a54369e1263ccfbd4",
                           "489ce0f857e7634a0eb9f328265a3e91fad49f61"}) {
    fs::remove_all(cache);
    std::string body = "odd";
    alter = [&](const Request&, Reply& reply) {
      reply.headers["ETag"] = etag;
      reply.body = body;
    };
    EXPECT_THAT([] { weights(); }, testing::ThrowsMessage<std::runtime_error>(
                                       HasSubstr("does not have the file's hash")));
    EXPECT_FALSE(fs::exists(folder / "blobs" / etag));
    body = "old";
    EXPECT_EQ(weights(), "old");
  }
}

TEST_F(Hub, TakesAReplyWithoutALength) {
  alter = [](const Request&, Reply& reply) { reply.headers["Content-Length"] = ""; };
  EXPECT_EQ(weights(), "old");
}

TEST_F(Hub, WaitsAsLongAsItIsAsked) {
  for (const auto& header :
       {std::pair("Retry-After", "1"), std::pair("RateLimit", R"("api";r=0;t=1)")}) {
    fs::remove_all(cache);
    const auto open_again = std::chrono::steady_clock::now() + 900ms;
    alter = [=](const Request&, Reply& reply) {
      if (std::chrono::steady_clock::now() < open_again) reply = {429, {header}};
    };
    EXPECT_EQ(weights(), "old") << header.first;
  }
}

TEST_F(Hub, ASecondRunOnlyAsksForTheCommit) {
  for (int run = 0; run < 2; ++run) {
    server.take_requests();
    HubRepository repository = open();
    EXPECT_EQ(content(repository, "weights"), "old");
    EXPECT_EQ(content(repository, "vocab.txt"), "absent");
  }
  EXPECT_THAT(server.take_requests(), ElementsAre(Field(&Request::method, "HEAD")));
}

TEST_F(Hub, ANewCommitDownloadsOnlyWhatChanged) {
  for (const char* commit : {kFirstCommit, kSecondCommit}) {
    head = commit;
    HubRepository repository = open();
    EXPECT_EQ(content(repository, "config.json"), "config");
    EXPECT_EQ(content(repository, "weights"), commits[commit]["weights"]);
    EXPECT_EQ(test::read_file(folder / "refs/main"), commit);
  }
  EXPECT_EQ(downloads(), 3);
}

TEST_F(Hub, KeepsItsCommitWhenTheBranchMovesDuringADownload) {
  alter = [&](const Request& request, Reply&) {
    if (request.path.ends_with("/weights")) head = kSecondCommit;
  };
  HubRepository repository = open();
  EXPECT_EQ(content(repository, "weights"), "old");
  EXPECT_EQ(content(repository, "sub/file"), "nested");
}

TEST_F(Hub, AMirrorsBare404IsRecordedOnlyForUseOffline) {
  alter = [](const Request&, Reply& reply) {
    if (reply.status == 404) reply.headers.clear();
  };
  EXPECT_EQ(open().find("vocab.txt"), std::nullopt);
  EXPECT_THAT(files_below(folder), ElementsAre(".mezzo/" + head + "/vocab.txt", "refs/main"));
  EXPECT_EQ(open().find("modules.json"), std::nullopt);
  commits[head]["vocab.txt"] = "late";
  EXPECT_NE(open().find("vocab.txt"), std::nullopt);
  environment.set("HF_HUB_OFFLINE", "1");
  EXPECT_EQ(open().find("modules.json"), std::nullopt);
}

TEST_F(Hub, AMirrorThatServesOnlyTheMovedBranchDoesNotMakeAFileAbsent) {
  HubRepository repository = open();
  repository.find("config.json");
  head = kSecondCommit;
  alter = [](const Request& request, Reply& reply) {
    if (request.path.find("/main/") == std::string::npos) reply = {404};
  };
  EXPECT_THAT([&] { repository.find("weights"); },
              fails_with<std::runtime_error>("another commit"));
}

TEST_F(Hub, FollowsALegacyIdWithItsToken) {
  environment.set("HF_TOKEN", "secret");
  alter = [](const Request& request, Reply& reply) {
    if (request.path.starts_with("/tiny/")) {
      reply = {307, {{"Location", "/acme" + request.path}}, "Redirecting"};
    }
  };
  EXPECT_EQ(weights("tiny"), "old");
  EXPECT_TRUE(fs::exists(cache / "models--tiny/snapshots" / head / "weights"));
  EXPECT_THAT(server.take_requests(), Each(Field(&Request::authorization, "Bearer secret")));
}

TEST_F(Hub, TheStorageHostNeverSeesTheToken) {
  environment.set("HF_TOKEN", "secret");
  test::MockServer storage([](const Request&) { return Reply{200, {{"ETag", "other"}}, "large"}; });
  alter = [&](const Request& request, Reply& reply) {
    if (!request.path.ends_with("/weights")) return;
    reply = {302,
             {{"Location", storage.url() + "/signed"},
              {"X-Repo-Commit", head},
              {"X-Linked-Etag", "\"sha\""},
              {"X-Linked-Size", "5"}},
             "Redirecting"};
  };
  EXPECT_EQ(weights(), "large");
  EXPECT_THAT(files_below(folder / "blobs"), ElementsAre("sha"));
  EXPECT_THAT(storage.take_requests(), ElementsAre(Field(&Request::authorization, "")));
  EXPECT_THAT(server.take_requests(), Each(Field(&Request::authorization, "Bearer secret")));
}

TEST(SameOrigin, NeedsTheSameSchemeHostAndPort) {
  const std::string hub = "https://hub.invalid";
  EXPECT_TRUE(same_origin("https://HUB.invalid:443/a/b", hub));
  for (const char* url : {"http://hub.invalid", "http://hub.invalid:443", "https://hub.invalid:444",
                          "https://cdn.hub.invalid", "https://hub.invalid.other.invalid",
                          "https://hub.invalid@other.invalid", ""}) {
    EXPECT_FALSE(same_origin(url, hub)) << url;
  }
  EXPECT_FALSE(same_origin("", ""));
}

TEST_F(Hub, RedirectsStayWithinHttpAndEnd) {
  always_reply({302, {{"Location", "file://" + home.write("local", "text").string()}}});
  EXPECT_THAT([] { weights(); }, fails_with("\"file\""));
  always_reply({302, {{"Location", "/again"}}});
  EXPECT_THAT([] { weights(); }, fails_with("too many redirects"));
}

TEST_F(Hub, NamesFromTheServerCannotLeaveTheCache) {
  for (const char* header : {"X-Repo-Commit", "ETag", "X-Linked-Etag"}) {
    for (const std::string& value : {std::string("../../../out"), std::string(".."), std::string(),
                                     (home.path() / "out").string(), std::string(201, 'a')}) {
      alter = [&](const Request&, Reply& reply) { reply.headers[header] = value; };
      EXPECT_THAT([] { weights(); }, fails_with("HF_ENDPOINT")) << header << ": " << value;
    }
  }
  always_reply({404, {{"X-Error-Code", "EntryNotFound"}, {"X-Repo-Commit", "../../../out"}}});
  EXPECT_THROW(weights(), InputError);
  EXPECT_TRUE(fs::is_empty(home.path()));
}

TEST_F(Hub, AShardIndexFromTheServerCannotLeaveTheCache) {
  alter = [](const Request&, Reply& reply) { reply.headers["ETag"] = "index"; };
  for (const std::string& shard :
       {std::string("../../../../out"), (home.path() / "out").string()}) {
    commits[head]["model.safetensors.index.json"] = R"({"weight_map": {"w": ")" + shard + "\"}}";
    commits[head][shard] = "offered";
    EXPECT_THAT([] { return WeightFiles(ModelSource(kModel)); },
                fails_with(shard, "inside the model's folder"));
    EXPECT_EQ(downloads(), 1);
    fs::remove_all(folder);
    fs::remove_all(cache / ".locks");
    EXPECT_THAT(files_below(home.path()), testing::IsEmpty());
  }
}

TEST_F(Hub, TheServerDoesNotNameTheDownload) {
  alter = [](const Request&, Reply& reply) {
    reply.headers["Content-Disposition"] = R"(attachment; filename="../../../out")";
  };
  EXPECT_EQ(weights(), "old");
  EXPECT_THAT(files_below(home.path()), Each(testing::Not(testing::EndsWith("out"))));
}

TEST_F(Hub, AFileThatIsTooLargeToReadIsNotDownloaded) {
  alter = [](const Request&, Reply& reply) { reply.headers["X-Linked-Size"] = "128000001"; };
  EXPECT_THAT([] { open().find("config.json"); },
              fails_with("config.json: over the limit of 128,000,000 bytes"));
  EXPECT_EQ(downloads(), 0);
}

TEST_F(Hub, RefusalsSayWhatToDo) {
  always_reply({403, {{"X-Error-Code", "GatedRepo"}}});
  EXPECT_THAT([] { weights(); }, fails_with("ask for access at " + server.url() + "/acme/tiny"));
  always_reply({403});
  EXPECT_THAT([] { weights(); }, fails_with(kModel, "403", "HF_TOKEN"));
  always_reply({401});
  EXPECT_THAT([] { weights(); }, fails_with(kModel, "private", "HF_TOKEN"));
  environment.set("HF_TOKEN", "expired");
  EXPECT_THAT([] { weights(); }, fails_with(kModel, "rejected your token"));
  EXPECT_EQ(server.take_requests().size(), 4);  // no retries
}

TEST_F(Hub, ABrokenDownloadLeavesNoFile) {
  for (const Reply& broken :
       {Reply{200, {{"Content-Length", "3"}}, "o"}, Reply{200, {}, "ol"}, Reply{200, {}, "older"},
        Reply{500, {}, "err"}, Reply{404, {}, "err"}}) {
    alter_downloads([&](Reply& reply) { reply = broken; });
    EXPECT_THAT([] { weights(); }, fails_with<std::runtime_error>("cannot download weights"));
    EXPECT_THAT(files_below(folder), ElementsAre(".mezzo/" + head + "/weights", "refs/main"));
    EXPECT_EQ(downloads(), 4);
  }
}

TEST_F(Hub, RetriesAfterAStallAnErrorAndACut) {
  environment.set("HF_HUB_DOWNLOAD_TIMEOUT", "1");
  const std::vector<Reply> replies = {
      {.stall = true}, {429}, {200, {{"Content-Length", "3"}}, "o"}, {200, {}, "old"}};
  std::atomic<std::size_t> next = 0;
  alter_downloads([&](Reply& reply) { reply = replies.at(next++); });
  EXPECT_EQ(weights(), "old");
  EXPECT_EQ(next, replies.size());
}

TEST_F(Hub, FallsBackToTheCacheWhenTheHubIsDown) {
  always_reply({503});
  EXPECT_THAT([] { weights(); }, fails_with(kModel, "out of reach", "503"));
  alter = [](const Request&, Reply&) {};
  ASSERT_EQ(weights(), "old");

  always_reply({503});
  server.take_requests();
  HubRepository repository = open();
  EXPECT_EQ(content(repository, "weights"), "old");
  EXPECT_EQ(server.take_requests().size(), 4);
  EXPECT_THAT(messages.text(), HasSubstr("using the cached copy of acme/tiny"));

  // Nor does it count as absent later, offline.
  EXPECT_THAT([&] { repository.find("added_tokens.json"); },
              fails_with<std::runtime_error>("cannot download added_tokens.json", "snapshots"));
  environment.set("HF_HUB_OFFLINE", "1");
  EXPECT_THAT([] { open().find("added_tokens.json"); }, fails_with("no record"));
}

TEST_F(Hub, OneFailureDoesNotTakeItOffline) {
  ASSERT_EQ(weights(), "old");
  head = kSecondCommit;
  std::atomic<int> requests = 0;
  alter = [&](const Request&, Reply& reply) {
    if (requests++ == 0) reply = {503};
  };
  EXPECT_EQ(weights(), "new");
}

TEST_F(Hub, NoMessageHoldsThePassword) {
  environment.set("HF_ENDPOINT", "http://me:hunter2@" + server.url().substr(7));
  alter_downloads([](Reply& reply) { reply = {503}; });
  EXPECT_THAT([] { weights(); }, fails_with<std::runtime_error>("from http://***@"));
  EXPECT_THAT(messages.text(), testing::Not(HasSubstr("hunter2")));
}

TEST_F(Hub, RepairsADamagedCache) {
  ASSERT_EQ(weights(), "old");
  fs::remove(folder / "blobs/etag-old");
  write_file(folder / "refs/main", "../..");
  EXPECT_EQ(weights(), "old");
  EXPECT_EQ(test::read_file(folder / "refs/main"), head);

  fs::remove_all(folder / "snapshots");
  write_file(folder / "blobs/etag-old", "o");
  EXPECT_EQ(weights(), "old");
}

// Each repository opens the lock file for itself, so two threads contend as two processes do.
TEST_F(Hub, TwoClientsShareOneDownload) {
  std::promise<void> contended;
  const std::shared_future<void> waiting = contended.get_future();
  set_log_handler([&](LogLevel, std::string_view message) {
    if (message.starts_with("waiting for another process")) contended.set_value();
  });
  alter_downloads([&](Reply&) { waiting.wait_for(5s); });
  auto other = std::async(std::launch::async, [] { return weights(); });
  EXPECT_EQ(weights(), "old");
  EXPECT_EQ(other.get(), "old");
  EXPECT_EQ(downloads(), 1);
}

TEST(HubCacheDeathTest, AKilledDownloadIsInvisibleAndLaterRemoved) {
  const test::TempDir root;
  const HubCache cache(root.path(), kModel);
  const RemoteFile file{.exists = true, .commit = kFirstCommit, .etag = "etag", .size = 5};
  const auto die_midway = [](AtomicFile& output) {
    output.write("wh");
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(cache.add("weights", file, die_midway), testing::KilledBySignal(SIGKILL), "");
  const fs::path blobs = root.path() / "models--acme--tiny/blobs";
  EXPECT_THAT(files_below(blobs), ElementsAre(testing::EndsWith(".incomplete")));
  EXPECT_EQ(cache.find(kFirstCommit, "weights"), std::nullopt);

  const auto finish = [](AtomicFile& output) { output.write("whole"); };
  EXPECT_EQ(test::read_file(cache.add("weights", file, finish)), "whole");
  EXPECT_THAT(files_below(blobs), ElementsAre("etag"));
}

}  // namespace
}  // namespace mezzo::io
