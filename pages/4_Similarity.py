from explorer.analyses.similarity.request import Cka
from explorer.ui import figure, page, running, similarity_form, similarity_views

page.start("Similarity", "How alike are the languages' representations?")
inputs = similarity_form.restore()
arguments = similarity_form.draw(inputs)
inputs.report()

if result := running.long(Cka, "cka", figure.preview, **arguments):
    figure.show(result, "heatmaps")
    similarity_views.draw(inputs, arguments, result)
page.finish()
