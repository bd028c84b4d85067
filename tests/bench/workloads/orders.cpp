// Modern C++ workload, with JSON, std::regex and lambdas: orders [train|eval]
// Makes orders, sends them through text, checks their fields, and sums them up by rules.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <map>
#include <numeric>
#include <regex>
#include <string>
#include <unordered_map>
#include <vector>

#include <nlohmann/json.hpp>

using nlohmann::json;

namespace {

uint32_t seed;

uint32_t next(uint32_t n)
{
	seed = seed * 1664525 + 1013904223;
	return (seed >> 10) % n;
}

std::string word()
{
	std::string text(3 + next(7), ' ');
	std::generate(text.begin(), text.end(), [] { return char('a' + next(1 + next(26))); });
	return text;
}

json make_order(uint32_t most_items)
{
	json order = {{"id", next(1000000)},
		      {"mail", word() + (next(9) ? "@" : " at ") + word() + ".test"},
		      {"day", "20" + std::to_string(10 + next(20)) + "-0" +
				      std::to_string(1 + next(9))},
		      {"urgent", next(5) == 0}};
	for (uint32_t i = 1 + next(most_items); i > 0; i--)
		order["items"].push_back(
			{{"name", word()}, {"count", 1 + next(9)}, {"price", next(9999) / 4.0}});
	return order;
}

double total(const json &order)
{
	const json &items = order.at("items");
	return std::accumulate(items.begin(), items.end(), 0.0, [](double sum, const json &item) {
		return sum + item.at("price").get<double>() * item.at("count").get<int>();
	});
}

uint64_t summarise(const json &orders)
{
	static const std::regex mail(R"(([a-z]+)@([a-z]+)\.(test|example))");
	static const std::regex day(R"((\d{4})-(\d\d))"), vowels("[aeiou]+");
	const std::vector<std::function<bool(const json &)>> rules = {
		[](const json &order) { return order.at("urgent").get<bool>(); },
		[](const json &order) { return total(order) > 20000; },
		[](const json &order) { return order.at("items").size() > 2; },
	};
	std::map<std::string, double> by_year;
	std::unordered_map<std::string, uint32_t> by_host;
	std::vector<std::pair<double, std::string>> ranking;
	for (const json &order : orders) {
		std::smatch parts;
		if (!std::regex_match(order.at("mail").get_ref<const std::string &>(), parts, mail))
			continue;
		by_host[std::regex_replace(parts.str(2), vowels, "_")] += std::count_if(
			rules.begin(), rules.end(), [&](const auto &rule) { return rule(order); });
		ranking.emplace_back(total(order), parts.str(1));
		if (std::regex_search(order.at("day").get_ref<const std::string &>(), parts, day))
			by_year[parts.str(1)] += ranking.back().first;
	}
	std::sort(ranking.begin(), ranking.end(), [](const auto &a, const auto &b) { return a > b; });
	return json{{"years", by_year}, {"hosts", by_host}, {"best", ranking.at(0)}}.dump().size();
}

} // namespace

int main(int argc, char **argv)
try {
	const bool train = argc < 2 || std::string(argv[1]) == "train";
	seed = train ? 1 : 77;
	uint64_t check = 0;
	for (int round = 0; round < 200; round++) {
		json orders;
		for (int i = train ? 300 : 360; i > 0; i--)
			orders.push_back(make_order(train ? 5 : 4));
		check = check * 31 + summarise(json::parse(orders.dump(round % 4 ? -1 : 2)));
	}
	return std::printf("%ju\n", uintmax_t{check}) < 0;
} catch (const std::exception &error) {
	return std::fprintf(stderr, "%s\n", error.what());
}
