//! The statements that keep a state in SQLite.

use rusqlite::{OptionalExtension, Row, params};

use super::{Lock, Sqlite};
use crate::error::Result;
use crate::state::{Block, Durability, Part, Product, RunUpdate, SegmentId, Store, number_of};

impl Store for Sqlite {
    fn place(&self) -> String {
        self.path.display().to_string()
    }

    fn fence(&self) -> Option<u64> {
        None
    }

    fn is_locked(&self) -> Result<bool> {
        let shards: Vec<u32> = self.column("SELECT part FROM heads WHERE part >= 0", [])?;
        Ok(shards.into_iter().map(Some).chain([None]).any(|part| Lock::is_held(&self.path, part)))
    }

    fn head_text(&self, part: Part) -> Result<Option<String>> {
        Ok(self.column("SELECT json FROM heads WHERE part = ?", [number_of(part)])?.pop())
    }

    fn save_text(
        &self,
        head: &str,
        run: Option<RunUpdate<str>>,
        durability: Durability,
    ) -> Result<()> {
        self.change(durability, |change| {
            change.execute("REPLACE INTO heads VALUES (?, ?)", params![number_of(self.part), head])?;
            if let Some(run) = run {
                let number = run.number as i64;
                let log = "INSERT INTO runs VALUES (?1, ?2) ON CONFLICT DO UPDATE SET json = ?2";
                change.execute(log, params![number, run.record])?;
                let mut add_file = change.prepare_cached(
                    "INSERT INTO files SELECT ?1, ifnull(max(part), 0) + 1, ?2 FROM files WHERE run = ?1",
                )?;
                for file in run.new_files {
                    add_file.execute(params![number, file])?;
                }
                let (stream, segments) = run.new_segments;
                for segment in segments {
                    let own = "UPDATE segments SET run = ?, stream = ? WHERE id = ?";
                    change.execute(own, params![number, stream, segment])?;
                }
            }
            Ok(())
        })
    }

    fn common_text(&self) -> Result<(i64, Option<String>)> {
        self.with(|db| db.query_row("SELECT version, json FROM common", [], |row| row.try_into()))
    }

    fn swap_common_text(&self, version: i64, text: &str) -> Result<bool> {
        let swap = "UPDATE common SET version = version + 1, json = ? WHERE version = ?";
        self.with(|db| Ok(db.execute(swap, params![text, version])? == 1))
    }

    fn run_texts(&self, newest: u64, count: u64) -> Result<Vec<String>> {
        let sql = "SELECT json FROM runs WHERE number <= ? ORDER BY number DESC LIMIT ?";
        self.column(sql, [newest as i64, count as i64])
    }

    fn files(&self, first_run: u64, last_run: u64) -> Result<Vec<String>> {
        let sql = "SELECT path FROM files WHERE run BETWEEN ? AND ? ORDER BY run, part";
        self.column(sql, [first_run as i64, last_run as i64])
    }

    fn segments_of(&self, run: u64) -> Result<Vec<(String, SegmentId)>> {
        let sql = "SELECT stream, id FROM segments WHERE run = ? ORDER BY id";
        self.with(|db| db.prepare(sql)?.query_map([run as i64], |row| row.try_into())?.collect())
    }

    fn tidy(
        &self,
        oldest: u64,
        keep_run: &dyn Fn(u64) -> bool,
        keep_segment: &dyn Fn(SegmentId) -> bool,
    ) -> Result<()> {
        let delete = |sql: &str, ids: Vec<i64>, keep: &dyn Fn(i64) -> bool| {
            self.with(|db| {
                let change = db.transaction()?;
                for id in ids.into_iter().filter(|&id| !keep(id)) {
                    change.prepare_cached(sql)?.execute([id])?;
                }
                change.commit()
            })
        };
        let old = self.column("SELECT number FROM runs WHERE number <= ?", [oldest as i64])?;
        delete("DELETE FROM runs WHERE number = ?", old, &|run| keep_run(run as u64))?;
        let unowned = self.column("SELECT id FROM segments WHERE run IS NULL", [])?;
        delete("DELETE FROM segments WHERE id = ?", unowned, keep_segment)
    }

    fn add_blocks(&self, segment: Option<SegmentId>, blocks: &[Block]) -> Result<SegmentId> {
        self.with(|db| {
            let change = db.transaction()?;
            let segment = match segment {
                Some(segment) => segment,
                None => change.prepare_cached("INSERT INTO segments DEFAULT VALUES")?.insert([])?,
            };
            for block in blocks {
                let mut insert = change.prepare_cached("INSERT INTO blocks VALUES (?, ?, ?)")?;
                insert.execute(params![segment, block.last, block.data])?;
            }
            change.commit()?;
            Ok(segment)
        })
    }

    fn block(&self, segment: SegmentId, identity: &[u8]) -> Result<Option<Block>> {
        let sql =
            "SELECT last, data FROM blocks WHERE segment = ? AND last >= ? ORDER BY last LIMIT 1";
        let block = |row: &Row| Ok(Block { last: row.get(0)?, data: row.get(1)? });
        self.with(|db| {
            db.prepare_cached(sql)?.query_row(params![segment, identity], block).optional()
        })
    }

    fn products(&self, stream: &str, ids: &[Vec<u8>]) -> Result<Vec<Option<Product>>> {
        self.with(|db| {
            // Unlike a transaction, this can stand inside a reader's.
            let reading = db.savepoint()?;
            let mut select = reading.prepare_cached(
                "SELECT generation, records FROM products WHERE stream = ? AND id = ?",
            )?;
            let product = |row: &Row| {
                Ok(Product { generation: row.get::<_, i64>(0)? as u64, records: row.get(1)? })
            };
            ids.iter().map(|id| select.query_row(params![stream, id], product).optional()).collect()
        })
    }

    fn set_products(
        &self,
        stream: &str,
        mut products: Vec<(&[u8], Option<Product>)>,
    ) -> Result<()> {
        products.sort_unstable_by_key(|(id, _)| *id);
        // The target may keep a record through a power cut, so its listing must last too.
        let durability = if products.is_empty() { Durability::Soon } else { Durability::Now };
        self.change(durability, |change| {
            let mut put = change.prepare_cached("REPLACE INTO products VALUES (?, ?, ?, ?)")?;
            let mut forget =
                change.prepare_cached("DELETE FROM products WHERE stream = ? AND id = ?")?;
            for (id, product) in products {
                match product {
                    Some(Product { generation, records }) => {
                        put.execute(params![stream, id, generation as i64, records])?
                    }
                    None => forget.execute(params![stream, id])?,
                };
            }
            Ok(())
        })
    }

    fn products_before(&self, stream: &str, generation: u64, after: &[u8]) -> Result<Vec<Vec<u8>>> {
        let sql = "SELECT id FROM products WHERE stream = ? AND id > ? AND generation < ? ORDER BY id LIMIT 1000";
        self.column(sql, params![stream, after, generation as i64])
    }

    fn clear(&self) -> Result<()> {
        self.with(|db| {
            db.execute_batch("DELETE FROM segments; DELETE FROM runs; DELETE FROM products")
        })
    }
}
