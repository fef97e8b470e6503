//! Reads the structs and enums of `cas-api` from their source.

use std::{collections::BTreeMap, fs, path::Path};

use syn::{Attribute, Expr, ExprLit, GenericArgument, Item, Lit, PathArguments};

/// A struct, an enum, a variant or a field.
#[derive(Clone, Default)]
pub struct Node {
    /// A tuple's field has an empty name.
    pub name: String,
    /// The doc comment as lines of a `.proto` comment.
    pub comment: String,
    /// What follows `gRPC:` in the doc comment.
    pub directive: Option<String>,
    /// A field's type, as its path names in order: `Option<Vec<u8>>` is `[Option, Vec, u8]`.
    pub kind: Vec<String>,
    pub fields: Vec<Node>,
    pub variants: Vec<Node>,
}

/// Returns the types in a folder's files, by name.
pub fn read(folder: &Path) -> crate::Result<BTreeMap<String, Node>> {
    let mut types = Vec::new();
    for path in fs::read_dir(folder)?.flatten().map(|it| it.path()).filter(|it| it.is_file()) {
        for item in syn::parse_file(&fs::read_to_string(path)?)?.items {
            match item {
                Item::Struct(it) => types.push(node(it.ident.to_string(), &it.attrs, &it.fields)),
                Item::Enum(it) => {
                    let variant =
                        |it: &syn::Variant| node(it.ident.to_string(), &it.attrs, &it.fields);
                    let own = node(it.ident.to_string(), &it.attrs, &syn::Fields::Unit);
                    types.push(Node { variants: it.variants.iter().map(variant).collect(), ..own })
                }
                _ => {}
            }
        }
    }
    Ok(types.into_iter().map(|node| (node.name.clone(), node)).collect())
}

fn node(name: String, attributes: &[Attribute], fields: &syn::Fields) -> Node {
    let field = |it: &syn::Field| {
        let name = it.ident.as_ref().map(ToString::to_string).unwrap_or_default();
        Node { kind: names(&it.ty), ..node(name, &it.attrs, &syn::Fields::Unit) }
    };
    let mut node = Node { name, fields: fields.iter().map(field).collect(), ..Node::default() };
    for pair in attributes.iter().flat_map(|it| it.meta.require_name_value()) {
        let Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) = &pair.value else { continue };
        match line.value().strip_prefix(" gRPC: ") {
            Some(directive) => node.directive = Some(directive.into()),
            None => node.comment += &format!("//{}\n", line.value()),
        }
    }
    node
}

fn names(kind: &syn::Type) -> Vec<String> {
    let last = match kind {
        syn::Type::Path(kind) => kind.path.segments.last(),
        _ => None,
    };
    let Some(last) = last else { return vec!["Tuple".into()] };
    let mut all = vec![last.ident.to_string()];
    if let PathArguments::AngleBracketed(inner) = &last.arguments
        && let Some(GenericArgument::Type(first)) = inner.args.first()
    {
        all.extend(names(first));
    }
    all
}
