//! A Markdown page, divided into fenced blocks and the lines around them.

use std::path::{Path, PathBuf};

/// A line of a page, with its number from 1.
#[derive(Clone)]
pub struct Line {
    pub number: usize,
    pub text: String,
}

pub struct Block {
    pub language: String,
    /// The lines between the previous block and this one, without the blank ones.
    pub preceding: Vec<Line>,
    pub fence_line: usize,
    pub lines: Vec<Line>,
}

impl Block {
    pub fn text(&self) -> String {
        Vec::from_iter(self.lines.iter().map(|line| line.text.as_str())).join("\n")
    }
}

pub struct Page {
    /// From the top of the repository.
    pub path: String,
    pub blocks: Vec<Block>,
    /// Every line outside the blocks, without the blank ones.
    pub prose: Vec<Line>,
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

impl Page {
    pub fn read(path: &str) -> Self {
        Self::parse(path, &std::fs::read_to_string(in_repository(path)).unwrap())
    }

    pub fn parse(path: &str, text: &str) -> Self {
        let mut lines =
            (1..).zip(text.lines()).map(|(number, text)| Line { number, text: text.to_owned() });
        let mut page = Self { path: path.to_owned(), blocks: Vec::new(), prose: Vec::new() };
        let mut preceding = Vec::new();
        while let Some(line) = lines.next() {
            if let Some(language) = line.text.trim_start().strip_prefix("```") {
                page.blocks.push(Block {
                    language: language.to_owned(),
                    preceding: std::mem::take(&mut preceding),
                    fence_line: line.number,
                    lines: lines.by_ref().take_while(|line| line.text.trim() != "```").collect(),
                });
            } else if !line.text.is_empty() {
                preceding.push(line.clone());
                page.prose.push(line);
            }
        }
        page
    }

    /// The README and every page under `docs/`.
    pub fn manual() -> Vec<Self> {
        let mut pages = vec![Self::read("README.md")];
        let mut folders = vec!["docs".to_owned()];
        while let Some(folder) = folders.pop() {
            for entry in std::fs::read_dir(in_repository(&folder)).unwrap() {
                let path = format!("{folder}/{}", entry.unwrap().file_name().display());
                if in_repository(&path).is_dir() {
                    folders.push(path);
                } else if path.ends_with(".md") {
                    pages.push(Self::read(&path));
                }
            }
        }
        pages
    }
}
