// Interpreter workload for an ES5 engine: main("train") or main("eval") gives a checksum.
// Both inputs run the same kernels, with different data and in different proportions.
var seed;

function rand(n) {
  seed = (seed * 1103 + 12345) % 2147483647;
  return (seed >> 6) % n;
}

function word() {
  var text = "";
  for (var i = 3 + rand(6); i > 0; i--) text += String.fromCharCode(97 + rand(1 + rand(26)));
  return text;
}

function list(n, make) {
  var items = [];
  while (items.length < n) items.push(make());
  return items;
}

function Account(owner) {
  this.owner = owner;
  this.balance = 0;
}
Account.prototype.pay = function (amount) { return (this.balance += amount); };

function Savings(owner) { Account.call(this, owner); }
Savings.prototype = Object.create(Account.prototype);
Savings.prototype.pay = function (amount) { return Account.prototype.pay.call(this, amount * 1.5); };

var kernels = [
  function objects() {
    var accounts = list(200, function () { return new (rand(4) ? Account : Savings)(word()); });
    var sum = 0;
    for (var i = 0; i < 3000; i++) sum += accounts[rand(200)].pay(rand(50));
    return Math.floor(sum);
  },
  function closures() {
    return list(1500, function () { return rand(1000); })
      .filter(function (x) { return x % 3; })
      .map(function (x) { return function (y) { return x * y % 101; }; })
      .reduce(function (sum, f) { return sum + f(sum); }, 1);
  },
  function sorting() {
    var numbers = list(400, function () { return rand(99999); });
    return numbers.sort(function (a, b) { return b - a; })[9] + list(200, word).sort()[9].length;
  },
  function text() {
    var all = list(500, word).join(" "), counts = {}, sum = 0;
    all.split(/\s+/).forEach(function (each) { counts[each] = (counts[each] || 0) + 1; });
    for (var each in counts) sum += each.length * counts[each];
    return sum + all.replace(/([aeiou])(\w)/g, "$2$1").toUpperCase().indexOf("BA");
  },
  function records() {
    var rows = list(150, function () { return { id: rand(9999), tags: list(rand(4), word) }; });
    return JSON.stringify(JSON.parse(JSON.stringify(rows))).length;
  },
  function grid() {
    var row = list(120, function () { return rand(2); }), alive = 0;
    for (var step = 0; step < 60; step++) {
      var next = [];
      for (var i = 0; i < 120; i++) alive += next[i] = row[(i + 119) % 120] ^ (row[i] | row[(i + 1) % 120]);
      row = next;
    }
    return alive;
  },
  function compile() {
    var lines = list(150, function () { return "if (x % " + (2 + rand(7)) + ") x += '" + word() + "'.length;"; });
    return new Function("x", lines.join("\n") + " return x;")(rand(99));
  }
];

function main(input) {
  var weights = { train: [2, 2, 2, 2, 2, 2, 2], eval: [3, 1, 2, 3, 1, 1, 2] }[input], check = 0;
  seed = input === "train" ? 1 : 77;
  for (var round = 0; round < 25; round++) {
    kernels.forEach(function (kernel, k) {
      for (var i = 0; i < weights[k]; i++) check = (check * 31 + kernel()) % 1000000007;
    });
  }
  return check;
}
