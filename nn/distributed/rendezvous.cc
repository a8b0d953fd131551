#include "nn/distributed/rendezvous.h"

#include <chrono>
#include <cstdlib>
#include <map>
#include <optional>
#include <sstream>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "nn/distributed/interfaces.h"
#include "nn/distributed/open_mpi.h"
#include "tensor/fail.h"

namespace tandem::internal {
namespace {

constexpr const char* kCardKey = "tandem.card";

// What each rank tells the others.
struct Card {
  static Card parse(const std::string& text) {
    std::istringstream words(text);
    Card card;
    words >> card.host;
    for (Interface next; words >> next.address >> next.mask;) {
      card.interfaces.push_back(next);
    }
    return card;
  }

  std::string text() const {
    std::string words = concat(host);
    for (const Interface& interface : interfaces) {
      words += concat(' ', interface.address, ' ', interface.mask);
    }
    return words;
  }

  uint32_t host = 0;
  Interfaces interfaces;
};

void check_pmix(int status, const char* doing) {
  if (status != 0) {
    fail("distributed: cannot ", doing, ": PMIx says ",
         open_mpi().pmix.error_string(status));
  }
}

uint32_t ask_launcher(const Pmix::Process& about, const char* key) {
  Pmix::Value* value = nullptr;
  check_pmix(open_mpi().pmix.get(&about, key, nullptr, 0, &value),
             "ask the launcher about the job");
  const uint32_t number = value->uint32;
  open_mpi().pmix.free_values(value, 1);
  return number;
}

// Nothing, if the rank has not published its card within a second.
std::optional<Card> card_of(const Pmix::Process& rank) {
  const Pmix& pmix = open_mpi().pmix;
  Pmix::Info* info = pmix.create_infos(1);
  const absl::Cleanup free_info = [&] { pmix.free_infos(info, 1); };
  const int seconds = 1;
  pmix.load_info(info, "pmix.timeout", &seconds, Pmix::kInt);
  Pmix::Value* value = nullptr;
  if (pmix.get(&rank, kCardKey, info, 1, &value) != 0) {
    return std::nullopt;
  }
  const absl::Cleanup free_value = [&] { pmix.free_values(value, 1); };
  return Card::parse(value->string);
}

std::map<int, Card> collect_cards(Pmix::Process process, int size,
                                  double limit) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::duration<double>(limit);
  std::map<int, Card> cards;
  while (true) {
    std::vector<int> missing;
    for (int rank = 0; rank < size; ++rank) {
      process.rank = rank;
      if (cards.contains(rank)) {
        continue;
      }
      if (auto card =
              Clock::now() < deadline ? card_of(process) : std::nullopt) {
        cards[rank] = *std::move(card);
      } else {
        missing.push_back(rank);
      }
    }
    if (missing.empty()) {
      return cards;
    }
    if (Clock::now() >= deadline) {
      fail("distributed: start: ", name_ranks(missing),
           " did not answer within ", limit, " s");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

void choose_networks(const Card& own, const std::map<int, Card>& cards) {
  std::map<uint32_t, Interfaces> hosts;
  for (const auto& [rank, card] : cards) {
    hosts[card.host] = card.interfaces;
  }
  hosts.erase(own.host);
  if (hosts.empty()) {  // Shared memory is enough, so open no port.
    setenv("OMPI_MCA_btl", "self,sm", /*replace=*/0);
    setenv("OMPI_MCA_pml", "ob1", /*replace=*/0);
    return;
  }
  std::vector<Interfaces> others;
  others.reserve(hosts.size());
  for (const auto& [host, interfaces] : hosts) {
    others.push_back(interfaces);
  }
  const auto usable = usable_interfaces(own.interfaces, others);
  if (!usable.empty() && usable.size() < own.interfaces.size() &&
      std::getenv("OMPI_MCA_btl_tcp_if_exclude") == nullptr) {
    setenv("OMPI_MCA_btl_tcp_if_include", absl::StrJoin(usable, ",").c_str(),
           /*replace=*/0);
  }
}

}  // namespace

bool was_launched() {
  if (std::getenv("PMIX_RANK") != nullptr) {
    return true;
  }
  for (const char* name : {"SLURM_STEP_NUM_TASKS", "PMI_SIZE", "WORLD_SIZE"}) {
    const char* text = std::getenv(name);
    if (int size = 0;
        text != nullptr && absl::SimpleAtoi(text, &size) && size > 1) {
      fail("distributed: ", name, " is ", size,
           ", but Tandem cannot reach the processes of this launcher; start "
           "them with Tandem's mpirun, or with srun --mpi=pmix");
    }
  }
  return false;
}

Place rendezvous(double limit, bool mpi_has_started) {
  const Pmix& pmix = open_mpi().pmix;
  Pmix::Process self{};
  check_pmix(pmix.init(&self, nullptr, 0), "reach the launcher");
  if (mpi_has_started) {
    pmix.finalize(nullptr, 0);  // That only takes back the call above.
  } else if (Pmix::Process& known = open_mpi().process_info->process;
             known.job[0] == '\0' && known.rank == Pmix::kNoRank) {
    known = self;
  } else {
    fail("distributed: the MPI library is not Open MPI 5");
  }
  Pmix::Process job = self;
  job.rank = Pmix::kWholeJob;
  Place place{.rank = static_cast<int>(self.rank),
              .size = static_cast<int>(ask_launcher(job, "pmix.job.size"))};

  const Card own{ask_launcher(self, "pmix.nodeid"), own_interfaces()};
  const std::string text = own.text();
  Pmix::Value value{Pmix::kString, {text.c_str()}};
  check_pmix(pmix.put(Pmix::kGlobalScope, kCardKey, &value),
             "publish this rank's addresses");
  check_pmix(pmix.commit(), "publish this rank's addresses");

  const std::map<int, Card> cards = collect_cards(self, place.size, limit);
  for (int rank = 0; rank < place.rank; ++rank) {
    place.local_rank += cards.at(rank).host == own.host ? 1 : 0;
  }
  choose_networks(own, cards);
  return place;
}

std::string name_ranks(const std::vector<int>& ranks) {
  return concat(ranks.size() == 1 ? "rank " : "ranks ",
                absl::StrJoin(ranks, ", "));
}

}  // namespace tandem::internal
