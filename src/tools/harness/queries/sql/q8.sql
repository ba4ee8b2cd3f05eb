WITH newcomer AS (
  SELECT window_start, id, name FROM TUMBLE(person, ts, INTERVAL 10 SECOND) GROUP BY window_start, id, name
), selling AS (
  SELECT window_start, seller FROM TUMBLE(auction, ts, INTERVAL 10 SECOND) GROUP BY window_start, seller
)
SELECT n.window_start, n.id, n.name
FROM newcomer n JOIN selling s ON s.window_start = n.window_start AND s.seller = n.id
