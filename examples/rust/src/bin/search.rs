//! Semantic search with MiniLM: search model.onnx vocab.txt QUERY
//!
//! The files are onnx/model.onnx and vocab.txt of huggingface.co/Xenova/all-MiniLM-L6-v2.

use std::collections::HashMap;
use std::error::Error;
use std::{env, fs};

use omnifer::{DType, Session, Tensor};

const SENTENCES: [&str; 4] = [
    "The cat sleeps on the warm windowsill.",
    "Interest rates rose for the third month in a row.",
    "Simmer the tomatoes with garlic and basil for twenty minutes.",
    "A graphics card multiplies large matrices very quickly.",
];

/// WordPiece, enough for English: each word becomes the longest pieces that the vocabulary has.
fn tokenize(vocabulary: &HashMap<&str, i64>, text: &str) -> Vec<i64> {
    let spaced = |c: char| if c.is_ascii_punctuation() { format!(" {c} ") } else { c.to_lowercase().to_string() };
    let mut ids = vec![vocabulary["[CLS]"]];
    for mut word in text.chars().map(spaced).collect::<String>().split_whitespace() {
        let mut prefix = "";
        while !word.is_empty() {
            let piece = |end| Some((end, *vocabulary.get(format!("{prefix}{}", word.get(..end)?).as_str())?));
            let (end, id) = (1..=word.len()).rev().find_map(piece).unwrap_or((word.len(), vocabulary["[UNK]"]));
            ids.push(id);
            (word, prefix) = (&word[end..], "##");
        }
    }
    ids.push(vocabulary["[SEP]"]);
    ids
}

/// A unit vector: the mean over the tokens.
fn embed(session: &Session, ids: &[i64]) -> omnifer::Result<Vec<f32>> {
    let shape = [1, ids.len()];
    let outputs = session.run([
        ("input_ids", Tensor::from_slice(ids, &shape)?),
        ("attention_mask", Tensor::from_vec(vec![1i64; ids.len()], &shape)?),
        ("token_type_ids", Tensor::zeros(DType::Int64, &shape, "cpu")?),
    ])?;
    let states = outputs.tensor("last_hidden_state")?.as_slice::<f32>()?;
    let width = states.len() / ids.len();
    let sums: Vec<f32> = (0..width).map(|column| states[column..].iter().step_by(width).sum()).collect();
    let length = dot(&sums, &sums).sqrt();
    Ok(sums.iter().map(|sum| sum / length).collect())
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, model, vocabulary, query] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: search MODEL.onnx VOCAB.txt QUERY".into());
    };
    let vocabulary = fs::read_to_string(vocabulary)?;
    let vocabulary = vocabulary.lines().zip(0..).collect();
    let session = Session::open(model)?;

    let query = embed(&session, &tokenize(&vocabulary, query))?;
    let mut ranking = Vec::new();
    for sentence in SENTENCES {
        ranking.push((dot(&query, &embed(&session, &tokenize(&vocabulary, sentence))?), sentence));
    }
    ranking.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (place, (score, sentence)) in (1..).zip(ranking) {
        println!("{place}. {score:5.2}  {sentence}");
    }
    Ok(())
}
