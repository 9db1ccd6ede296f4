-- A query ends with a semicolon. A line "-- watermark:" or "-- zone:" holds until the next.
-- The streams come in three batches. The last has one very late order, and
-- records three days on, which close every earlier window.

-- Functions
SELECT country, count(*), count(1), count(qty), count(qty, price), count(tags), count(attrs), count(NULL) FROM orders GROUP BY country;
SELECT country, count_if(paid), count_if(qty > 3), count_if(note IS NULL) FROM orders GROUP BY country;
SELECT country, sum(tiny), sum(small), sum(qty), sum(big), sum(1), sum(qty * 2 + 1) FROM orders GROUP BY country;
SELECT country, sum(price), sum(fine), sum(price * qty), sum(CAST(price AS DECIMAL(5,1))), try_sum(price) FROM orders GROUP BY country;
SELECT country, sum(score), sum(ratio), sum(code), sum(odd), sum(NULL) FROM orders GROUP BY country;
SELECT country, avg(tiny), avg(qty), mean(big), avg(score), avg(ratio), avg(code), avg(odd), try_avg(qty) FROM orders GROUP BY country;
SELECT country, avg(price), avg(fine), mean(CAST(price AS DECIMAL(5,1))), avg(CAST(ratio AS DECIMAL(38,36))), avg(-price) FROM orders GROUP BY country;
SELECT country, min(tiny), max(small), min(qty), max(big), min(price), max(fine), min(score), max(ratio), min(odd), max(odd) FROM orders GROUP BY country;
SELECT country, min(note), max(note), min(paid), max(paid), min(day), max(ts), min(wall), hex(max(CAST(note AS BINARY))) AS bytes FROM orders GROUP BY country;
SELECT country, min(tags), max(tags), min(place), max(place), max(items), max(struct(score, id)) AS best FROM orders GROUP BY country;
SELECT country, min_by(id, score), max_by(note, price), max_by(place, ts), min_by(attrs, big), max_by(tags, struct(qty, id)) AS most FROM orders GROUP BY country;
SELECT country, min_by(id, kind), max_by(id, kind), max_by(id, paid), max_by(id, odd), min_by(qty, day) FROM orders GROUP BY country;
SELECT country, first(qty), last(qty), first(note), last(price), first_value(ts), last_value(tags), first(attrs), last(place) FROM orders GROUP BY country;
SELECT country, first(qty, true), last(qty, true), first(note) IGNORE NULLS, last(score) IGNORE NULLS, first(qty, false), last(day) RESPECT NULLS FROM orders GROUP BY country;
SELECT country, any_value(qty), any_value(qty, true), any_value(note) IGNORE NULLS FROM orders GROUP BY country;
SELECT country, bool_and(paid), bool_or(paid), every(qty > -2), any(qty > 8), some(note = 'a') FROM orders GROUP BY country;
SELECT country, stddev(score), stddev_samp(qty), stddev_pop(price), std(ratio), stddev(code), stddev_pop(odd) FROM orders GROUP BY country;
SELECT country, variance(score), var_samp(qty), var_pop(price), var_pop(big), variance(odd), var_pop(7) FROM orders GROUP BY country;
SELECT country, collect_list(qty), collect_list(note), array_agg(price), collect_list(odd), collect_list(day) FROM orders GROUP BY country;
SELECT kind, collect_list(place), collect_list(tags), collect_list(attrs), size(collect_list(id)) FROM orders GROUP BY kind;
SELECT country, sort_array(collect_set(qty)), sort_array(collect_set(note)) AS notes, sort_array(collect_set(place)) AS places, sort_array(collect_set(paid)) AS paid, size(collect_set(tags)) AS lists FROM orders GROUP BY country;
SELECT country, approx_count_distinct(user_id), approx_count_distinct(note), approx_count_distinct(day, 0.01), approx_count_distinct(odd), approx_count_distinct(place) FROM orders GROUP BY country;
SELECT kind, approx_count_distinct(id * 1000 + n, 0.01) AS estimate FROM orders LATERAL VIEW explode(sequence(1, 600)) t AS n GROUP BY kind;
SELECT country, percentile_approx(qty, 0.5), approx_percentile(score, 0.9), percentile_approx(price, 0.25, 1000), percentile_approx(ratio, 0.5), percentile_approx(tiny, 1) FROM orders GROUP BY country;
SELECT country, percentile_approx(score, array(0, 0.1, 0.5, 0.99, 1)), percentile_approx(day, 0.5), percentile_approx(ts, array(0.75, 0.25)), percentile_approx(odd, 0.5), percentile_approx(code, 0.5) FROM orders GROUP BY country;
SELECT kind, percentile_approx(id * 1500 + n, 0.9) AS estimate FROM orders LATERAL VIEW explode(sequence(1, 1500)) t AS n GROUP BY kind;
SELECT country, count(*) FILTER (WHERE paid), sum(price) FILTER (WHERE kind = 'buy'), max(qty) FILTER (WHERE qty < 5), first(id) FILTER (WHERE NOT paid), collect_list(id) FILTER (WHERE score > 60), avg(score) FILTER (WHERE false) FROM orders GROUP BY country;
SELECT country, count(DISTINCT user_id), count(DISTINCT kind, paid), count(DISTINCT odd), count(DISTINCT place), count(*) FROM orders GROUP BY country;
SELECT kind, sum(DISTINCT qty), avg(DISTINCT qty), sum(DISTINCT round(price, -2)) AS hundreds, sum(DISTINCT ratio), count(DISTINCT user_id) FILTER (WHERE paid), max(DISTINCT qty) FROM orders GROUP BY kind;
SELECT kind, size(collect_set(odd * (id % 2 - 0.5D))) AS size, approx_count_distinct(0.0D * (id % 2 - 0.5D)) AS zeros, sum(-0.0D), first(-0.0D), collect_list(NULL) IS NULL AS none FROM orders GROUP BY kind;

-- Overflow
SELECT kind, sum(9223372036854775807 - id) FROM orders GROUP BY kind;
SELECT kind, sum(CAST('9e37' AS DECIMAL(38,0)) + id) AS total FROM orders GROUP BY kind;
SELECT kind, avg(CAST('9e35' AS DECIMAL(38,0)) + id) AS mean FROM orders GROUP BY kind;
SELECT country, try_sum(4000000000000000000 + id) AS total, avg(9223372036854775807 - id) AS mean, sum(2147483647) AS wide, sum(1e308) AS infinite FROM orders GROUP BY country;

-- Mistakes
SELECT sum(paid) FROM orders;
SELECT avg(day) FROM orders;
SELECT max(attrs) FROM orders;
SELECT bool_and(qty) FROM orders;
SELECT collect_set(attrs) FROM orders;
SELECT percentile_approx(qty, 1.5) FROM orders;
SELECT percentile_approx(qty, ratio) FROM orders;
SELECT approx_count_distinct(qty, 0.5) FROM orders;
SELECT first(qty, paid) FROM orders;
SELECT sum(max(qty)) FROM orders;
SELECT country, qty FROM orders GROUP BY country;
SELECT country FROM orders WHERE count(*) > 1 GROUP BY country;

-- Groups
SELECT count(*), sum(price), min(ts), max(note) FROM orders;
SELECT count(*), sum(qty), avg(price), max(note), collect_list(id), approx_count_distinct(id), bool_or(paid) FROM orders WHERE id < 0;
SELECT country, kind, paid, count(*) AS n FROM orders GROUP BY country, kind, paid;
SELECT upper(kind), qty % 2, count(*) FROM orders GROUP BY upper(kind), qty % 2;
SELECT lower(country) AS c, month(day) AS m, sum(qty) FROM orders GROUP BY c, 2;
SELECT kind, place.city, count(*), max(place.zip) FROM orders GROUP BY ALL;
SELECT odd, count(*) FROM orders GROUP BY odd;
SELECT place, slice(tags, 1, 1) AS tag, count(*) FROM orders GROUP BY place, slice(tags, 1, 1);
SELECT sum(price) / count(*), round(avg(score), 1), max(qty) - min(qty) AS spread, concat(kind, ':', count(*)), CASE WHEN sum(qty) > 30 THEN 'many' ELSE 'few' END AS size FROM orders GROUP BY kind;
SELECT O.Country, COUNT(*), Sum(o.QTY) FROM orders o WHERE o.kind <> 'return' GROUP BY o.country;
SELECT user_id, count(*) AS n FROM orders GROUP BY user_id HAVING n >= 4;
SELECT user_id, max(price) FROM orders GROUP BY user_id HAVING count(*) > 2 AND user_id IS NOT NULL;
SELECT 0.0D * (id % 2 - 0.5D) AS zero, count(*) FROM orders GROUP BY 1;
SELECT max(id) FROM orders HAVING count(*) > 20;
SELECT kind FROM orders GROUP BY kind;
SELECT DISTINCT country, kind FROM orders;
SELECT DISTINCT qty > 3, place.city FROM orders WHERE paid;

-- ORDER BY and LIMIT
SELECT country, count(*) AS n FROM orders GROUP BY country ORDER BY n DESC, country;
SELECT user_id, sum(price) FROM orders GROUP BY user_id ORDER BY sum(price) DESC LIMIT 3;
SELECT country, kind FROM orders GROUP BY country, kind ORDER BY max(score) DESC NULLS FIRST, 1 NULLS LAST, 2 LIMIT 9;
SELECT odd, min(note) AS note FROM orders GROUP BY odd ORDER BY odd DESC;
SELECT id FROM orders ORDER BY id;

-- Rows without state
SELECT * FROM orders WHERE id % 8 = 1;
SELECT id, price * qty, upper(note) AS loud, place.city, items[0].sku FROM orders WHERE paid AND size(items) > 0;
SELECT t.id, t.total FROM (SELECT id, price * 2 AS total FROM orders WHERE kind = 'buy') t WHERE total > 300;
WITH bought AS (SELECT * FROM orders WHERE kind = 'buy'), large (n, cost) AS (SELECT id, price FROM bought WHERE qty > 2) SELECT * FROM large;
SELECT id, tag FROM orders LATERAL VIEW explode(tags) t AS tag;
SELECT id, item.sku, k, v FROM orders LATERAL VIEW OUTER explode(items) i AS item LATERAL VIEW explode(attrs) a AS k, v;
SELECT id, pos, col FROM orders LATERAL VIEW posexplode(tags) t WHERE id < 12;
SELECT id, explode(tags) FROM orders WHERE id > 20;
SELECT id, kind, qty FROM orders WHERE qty > 5 UNION ALL SELECT click_id, page, click_id FROM clicks WHERE user_id < 3;
WITH o AS (SELECT id, price FROM orders WHERE paid) SELECT id, price FROM o WHERE id < 9 UNION ALL SELECT -id, 0.125 FROM o WHERE id > 20 UNION ALL SELECT 0, NULL FROM o WHERE id = 31;

-- Aggregates of such rows
SELECT tag, count(*), sum(price), collect_list(id) FROM orders LATERAL VIEW explode(tags) t AS tag GROUP BY tag;
WITH lines AS (SELECT country, item.sku, item.n FROM orders LATERAL VIEW explode(items) t AS item) SELECT sku, sum(n), first(n), last(n) FROM lines GROUP BY sku;
SELECT user_id, count(*), max(what) FROM (SELECT user_id, kind AS what FROM orders UNION ALL SELECT user_id, page FROM clicks) GROUP BY user_id;
SELECT upper(kind) AS kind, n * 2 AS twice FROM (SELECT kind, count(*) AS n FROM orders GROUP BY kind) WHERE n > 4;
SELECT n, count(*) FROM (SELECT user_id, count(*) AS n FROM orders GROUP BY user_id) GROUP BY n;

-- Lookups
SELECT o.id, u.name, o.price * (1 - u.discount) AS due FROM orders o JOIN users u ON o.user_id = u.id;
SELECT o.id, u.* FROM orders o LEFT JOIN users u ON u.id = o.user_id;
SELECT country, kind, id, rate FROM orders LEFT JOIN rates USING (country, kind) WHERE id < 20;
SELECT o.id, name FROM orders o LEFT JOIN users u ON o.user_id = u.id AND u.region = 'north' AND o.qty > 2;
SELECT o.id, u.name, r.rate FROM orders o JOIN users u ON o.id % 6 = u.id JOIN rates r ON o.country = r.country AND o.kind = r.kind WHERE u.discount > 0;
SELECT u.region, count(*), sum(price) FROM orders o LEFT JOIN users u ON o.user_id = u.id GROUP BY u.region;
SELECT name, n FROM (SELECT user_id, count(*) AS n FROM orders GROUP BY user_id) c JOIN users ON user_id = id;

-- Windows without a watermark
SELECT window(ts, '5 minutes'), count(*) FROM orders GROUP BY window(ts, '5 minutes');
SELECT window.start, count(*) FROM (SELECT CASE WHEN paid THEN ts END AS paid_at FROM orders) GROUP BY window(paid_at, '5 minutes');
SELECT window, count(*) FROM orders GROUP BY window(wall, '7 days');

-- watermark: 2 minutes
SELECT window, count(*), sum(price) FROM orders GROUP BY window(ts, '1 minute');
SELECT window.start, window.end, country, kind, count(*) AS n, avg(score) FROM orders GROUP BY window(ts, '5 minutes'), country, kind;
SELECT country, window.start, first(id), last(id), collect_list(qty), percentile_approx(price, 0.5) FROM orders GROUP BY country, window(ts, '4 minutes') HAVING count(*) > 1;
SELECT window, max(qty) FROM orders GROUP BY window(ts, '5 minutes', '5 minutes', '90 seconds');
SELECT window, kind, count(*), sum(qty) FROM orders GROUP BY window(ts, '4 minutes', '2 minutes'), kind;
SELECT window.end, min(id), max(id), stddev(score) FROM orders GROUP BY window(ts, '5 minutes', '2 minutes', '-30 seconds');
SELECT window_time(window), n FROM (SELECT window, count(*) AS n FROM orders GROUP BY window(ts, '3 minutes'));
SELECT window.start, count(DISTINCT user_id) FROM orders GROUP BY window(ts, '5 minutes');
SELECT ts, count(*) FROM orders GROUP BY ts;
SELECT country, count(*) FROM orders GROUP BY country;
SELECT session_window, user_id, count(*), sum(price) FROM orders GROUP BY user_id, session_window(ts, '2 minutes');
SELECT country, session_window.start, session_window.end, min(id), max(id), sort_array(collect_list(id)) AS ids FROM orders GROUP BY session_window(ts, '1 minute'), country;
SELECT country, session_window, count(*) FROM orders GROUP BY country, session_window(ts, CASE WHEN kind = 'buy' THEN '2 minutes' WHEN kind = 'view' THEN '30 seconds' ELSE '0 seconds' END);
SELECT session_window, count(*) FROM orders GROUP BY session_window(ts, '45 seconds');
SELECT window.start AS minute, u.region, count(*) AS orders, sum(price) AS revenue FROM orders o LEFT JOIN users u ON o.user_id = u.id WHERE price > 0 GROUP BY window(ts, '5 minutes'), u.region;
SELECT window.start, what, count(*) FROM (SELECT ts, kind AS what FROM orders UNION ALL SELECT ts, page FROM clicks) GROUP BY window(ts, '10 minutes'), what;
SELECT window.start, tag, count(*) FROM orders LATERAL VIEW explode(tags) t AS tag GROUP BY window(ts, '10 minutes'), tag;
SELECT window.start, count(*) AS n FROM orders GROUP BY window(ts, '2 minutes') ORDER BY n DESC, start LIMIT 4;
SELECT DISTINCT country, ts FROM orders WHERE id <> 30;

-- One aggregate over another
WITH minutes AS (SELECT window AS w, kind, count(*) AS n FROM orders GROUP BY window(ts, '1 minute'), kind) SELECT window, kind, sum(n), max(n) FROM minutes GROUP BY window(w, '5 minutes'), kind;
SELECT window.start, count(*), avg(total) FROM (SELECT window_time(window) AS t, total FROM (SELECT window, sum(price) AS total FROM orders GROUP BY window(ts, '2 minutes'), user_id)) GROUP BY window(t, '10 minutes');
SELECT window, count(*) AS users FROM (SELECT window, user_id FROM orders GROUP BY window(ts, '5 minutes'), user_id) GROUP BY window;
SELECT window.start, count(*) AS sessions, max(n) FROM (SELECT session_window AS s, count(*) AS n FROM orders GROUP BY user_id, session_window(ts, '1 minute')) GROUP BY window(s, '10 minutes');
SELECT window, count(*) FROM (SELECT DISTINCT kind, ts FROM orders LATERAL VIEW explode(tags) t AS tag) GROUP BY window(ts, '5 minutes');

-- Two streams
SELECT o.id, c.click_id FROM orders o JOIN clicks c ON o.user_id = c.user_id AND c.ts BETWEEN o.ts - INTERVAL 1 MINUTE AND o.ts;
SELECT o.id, c.*, o.ts AS ordered FROM orders o JOIN clicks c ON o.user_id = c.user_id AND c.ts > o.ts - INTERVAL 1 MINUTE AND c.ts < o.ts + INTERVAL 2 MINUTES AND c.page <> 'help';
SELECT o.id, c.click_id, c.page FROM orders o LEFT JOIN clicks c ON o.user_id = c.user_id AND c.ts >= o.ts AND c.ts <= o.ts + INTERVAL 90 SECONDS WHERE o.id <> 30;
SELECT a.id, b.id AS later FROM orders a JOIN orders b ON a.country = b.country AND b.ts > a.ts AND b.ts <= a.ts + INTERVAL 1 MINUTE;
SELECT window.start, page, count(*), sum(price) FROM (SELECT o.ts, o.price, c.page FROM orders o JOIN clicks c ON o.user_id = c.user_id AND c.ts BETWEEN o.ts - INTERVAL 2 MINUTES AND o.ts + INTERVAL 2 MINUTES) GROUP BY window(ts, '5 minutes'), page;
SELECT c.click_id, o.id, u.name FROM clicks c LEFT JOIN orders o ON o.user_id = c.user_id AND o.ts BETWEEN c.ts - INTERVAL 3 MINUTES AND c.ts + INTERVAL 1 MINUTE AND o.qty > 1 LEFT JOIN users u ON c.user_id = u.id;

-- zone: Asia/Kolkata
SELECT CAST(window.start AS STRING) AS start, to_date(window.end) AS day, count(*) FROM orders GROUP BY window(ts, '1 day');
