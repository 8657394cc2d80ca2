"""Fine-tunes DistilBERT on whatever device the Trainer finds. Prints that, and each step's loss."""

import sys

import transformers

NAME = "distilbert/distilbert-base-uncased"
REVIEWS = {"a fine film": 1, "dull and far too long": 0, "I loved it": 1, "a waste of time": 0}

transformers.set_seed(0)
tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
model = transformers.AutoModelForSequenceClassification.from_pretrained(
    NAME, dropout=0.0, attention_dropout=0.0, seq_classif_dropout=0.0
)
arguments = transformers.TrainingArguments(
    sys.argv[1], max_steps=4, logging_steps=1, save_strategy="no", report_to="none"
)
data = [{**tokenizer(text), "labels": label} for text, label in REVIEWS.items()]
trainer = transformers.Trainer(model, arguments, train_dataset=data, processing_class=tokenizer)
trainer.train()
print(model.device.type, *(entry["loss"] for entry in trainer.state.log_history if "loss" in entry))
