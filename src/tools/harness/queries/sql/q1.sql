SELECT auction, bidder, price * 0.908 AS euros, ts, extra FROM bid
